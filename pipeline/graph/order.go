package graph

import "slices"

// Sort orders vertices so that each comes before those that it leads to. If they form a cycle, it
// returns that instead, with its first vertex again at the end.
func Sort[V comparable](vertices []V, leadsTo func(V) []V) (sorted, cycle []V) {
	const onPath, done = 1, 2
	marks := make(map[V]uint8, len(vertices))
	var path []V
	var visit func(v V) bool
	visit = func(v V) bool {
		switch marks[v] {
		case done:
			return true
		case onPath:
			cycle = append(path[slices.Index(path, v):], v)
			return false
		}
		marks[v], path = onPath, append(path, v)
		for _, next := range slices.Backward(leadsTo(v)) {
			if !visit(next) {
				return false
			}
		}
		marks[v], path, sorted = done, path[:len(path)-1], append(sorted, v)
		return true
	}
	for _, v := range slices.Backward(vertices) {
		if !visit(v) {
			return nil, cycle
		}
	}
	slices.Reverse(sorted)
	return sorted, nil
}
