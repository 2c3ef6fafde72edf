package connector

import (
	"context"
	"time"
)

// Crowded reports whether the source's streams have filled the window that they share.
func (in *Inlet) Crowded() bool { return in.account.used.Load() >= streamWindow }

// AwaitRoom reports whether the source ceased to be Crowded within patience. Each stream is admitted
// for one batch even so, which adds up if a source has very many and does not wait here.
func (in *Inlet) AwaitRoom(ctx context.Context, patience time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return in.await(ctx, func() bool { return !in.Crowded() }) == nil
}
