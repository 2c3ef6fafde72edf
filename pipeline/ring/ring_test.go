package ring_test

import (
	"context"
	"sync"
	"testing"

	"temblor/pipeline/ring"
)

func TestEveryItemArrivesOnceAndInItsProducersOrder(t *testing.T) {
	const producers, consumers, each = 4, 3, 20_000
	type item struct{ producer, n int }
	r := ring.New[item](4)
	for p := range producers {
		go func() {
			for n := range each {
				_ = r.Push(t.Context(), &item{p, n})
			}
		}()
	}
	got := make([]*item, producers*each)
	var arrived sync.WaitGroup
	arrived.Add(len(got))
	for range consumers {
		go func() {
			for {
				for it, position := r.TryPop(); it != nil; it, position = r.TryPop() {
					got[position] = it
					arrived.Done()
				}
				select {
				case <-r.Filled():
				case <-t.Context().Done():
					return
				}
			}
		}()
	}
	arrived.Wait()
	var next [producers]int
	for _, it := range got {
		if it.n != next[it.producer] {
			t.Fatalf("producer %d: item %d came in place of %d", it.producer, it.n, next[it.producer])
		}
		next[it.producer]++
	}
}

func TestAFullRingPushesBack(t *testing.T) {
	r, item := ring.New[int](2), 0
	if pushed := [...]bool{r.TryPush(&item), r.TryPush(&item), r.TryPush(&item)}; pushed != [...]bool{true, true, false} {
		t.Fatalf("pushed %v", pushed)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if r.Push(ctx, &item) == nil {
		t.Error("Push did not wait for room")
	}
}
