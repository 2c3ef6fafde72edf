// Package stationapi serves a station's registry and figures on the control socket, and is the
// registry for the process at the other end.
package stationapi

import (
	"context"
	"errors"
	"net/http"

	"temblor/agent/api"
	"temblor/agent/station/cluster"
	"temblor/agent/station/task"
)

const (
	deployPath   = "/v1/registry/deploy"
	undeployPath = "/v1/registry/undeploy"
	stationsPath = "/v1/registry/stations"
	// largestRequest is well over what the registry takes, so that the refusal is the registry's.
	largestRequest = 64 << 20
)

// Registry is a cluster's flows and stations. A *cluster.Client is one.
type Registry interface {
	Deploy(ctx context.Context, bundle task.Bundle) error
	Undeploy(ctx context.Context, removal cluster.Removal) error
	Stations(ctx context.Context) ([]cluster.StationInfo, error)
}

// Mount serves a registry on a server's control socket.
func Mount(server *api.Server, registry Registry) {
	server.Handle(api.Owner, "POST "+deployPath, order(registry.Deploy))
	server.Handle(api.Owner, "POST "+undeployPath, order(registry.Undeploy))
	server.Handle(api.Owner, "GET "+stationsPath, func(w http.ResponseWriter, r *http.Request) error {
		stations, err := registry.Stations(r.Context())
		if err != nil {
			return err
		}
		return api.Answer(w, r, http.StatusOK, stations)
	})
}

func order[T any](carryOut func(context.Context, T) error) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		body, err := api.Decode[T](w, r, largestRequest)
		if err != nil {
			return err
		}
		if err := carryOut(r.Context(), body); err != nil {
			return api.Errorf(http.StatusConflict, "%v", err)
		}
		return api.Answer(w, r, http.StatusOK, struct{}{})
	}
}

// Client is the Registry of a running station.
type Client struct{ API *api.Client }

// Deploy implements Registry.
func (c Client) Deploy(ctx context.Context, bundle task.Bundle) error {
	_, err := api.Call[struct{}](ctx, c.API, http.MethodPost, deployPath, bundle)
	return explain(err)
}

// Undeploy implements Registry.
func (c Client) Undeploy(ctx context.Context, removal cluster.Removal) error {
	_, err := api.Call[struct{}](ctx, c.API, http.MethodPost, undeployPath, removal)
	return explain(err)
}

// Stations implements Registry.
func (c Client) Stations(ctx context.Context) ([]cluster.StationInfo, error) {
	stations, err := api.Get[[]cluster.StationInfo](ctx, c.API, stationsPath)
	return stations, explain(err)
}

func explain(err error) error {
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Code == http.StatusNotFound {
		return errors.New("the temblor that has the state folder is not a station; start `temblor station`, or give --nats")
	}
	return err
}
