package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"temblor/agent/api"
	"temblor/agent/terminal"
	"temblor/codec/spell"
)

// target is a running flow, or one of its nodes.
type target struct {
	flow string
	// kind is connector or pipeline. Like name, it is "" for the flow itself.
	kind, name string
}

func (t target) String() string { return terminal.Line(t.spellings()[0]) }

// spellings returns the usual one first, and the one that nothing else shares last.
func (t target) spellings() []string {
	if t.kind == "" {
		return []string{t.flow, t.flow + "/"}
	}
	local := t.kind + "/" + t.name
	return []string{t.flow + "/" + t.name, t.flow + "::" + t.name, t.name, local, "/" + local, t.flow + "/" + local}
}

// path returns where the API has the target.
func (t target) path() string {
	escape := func(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }
	if t.kind == "" {
		return "/v1/flows/" + escape(t.flow)
	}
	return "/v1/flows/" + escape(t.flow) + "/" + t.kind + "s/" + escape(t.name)
}

// targetKinds are those that a command works on.
type targetKinds struct {
	what  string
	kinds [2]string
}

func pausable() targetKinds { return targetKinds{"flow or connector", [2]string{"", "connector"}} }
func tappable() targetKinds {
	return targetKinds{"connector or pipeline", [2]string{"connector", "pipeline"}}
}

func (k targetKinds) in(o api.Overview) (targets []target) {
	for _, n := range o.Nodes {
		node := target{n.Flow, "connector", n.Name}
		if api.IsPipeline(n) {
			node.kind = "pipeline"
		}
		for _, t := range []target{{flow: n.Flow}, node} {
			if slices.Contains(k.kinds[:], t.kind) && !slices.Contains(targets, t) {
				targets = append(targets, t)
			}
		}
	}
	return targets
}

func (s *settings) findTarget(ctx context.Context, name string, wanted func() targetKinds) (*api.Client, target, error) {
	client, o, err := s.overview(ctx)
	if err != nil {
		return nil, target{}, err
	}
	var found target
	var all, matches []string
	for _, t := range wanted().in(o) {
		all = append(all, t.String())
		if spellings := t.spellings(); slices.Contains(spellings, name) {
			found, matches = t, append(matches, terminal.Line(spellings[len(spellings)-1]))
		}
	}
	switch len(matches) {
	case 0:
		return nil, found, fmt.Errorf("no %s is called `%s`; %s", wanted().what, terminal.Line(name), cmp.Or(spell.Hint(name, all), "see `temblor status`"))
	case 1:
		return client, found, nil
	default:
		return nil, found, fmt.Errorf("`%s` could be any of %s", terminal.Line(name), strings.Join(matches, ", "))
	}
}

func (s *settings) completeTargets(wanted func() targetKinds) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if _, o, err := s.overview(cmd.Context()); err == nil && len(args) == 0 {
			for _, t := range wanted().in(o) {
				names = append(names, t.String())
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
