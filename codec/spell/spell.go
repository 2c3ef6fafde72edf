// Package spell suggests the name that a user probably meant.
package spell

import "strings"

// Closest returns the candidate nearest to name, or "" if none is near enough to be a typo.
func Closest(name string, candidates []string) string {
	best, bestDistance := "", max(1, len(name)/3)+1
	for _, candidate := range candidates {
		if gap := len(candidate) - len(name); gap >= bestDistance || -gap >= bestDistance {
			continue
		}
		if d := distance(strings.ToLower(name), strings.ToLower(candidate)); d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// Hint words a suggestion: the closest candidate, else all of them if they are few, else "".
func Hint(name string, candidates []string) string {
	const fewEnough = 20
	if closest := Closest(name, candidates); closest != "" {
		return "did you mean `" + closest + "`?"
	}
	if len(candidates) == 0 || len(candidates) > fewEnough {
		return ""
	}
	return "choose from `" + strings.Join(candidates, "`, `") + "`"
}

// distance counts insertions, deletions, replacements and swaps of neighbours.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := old[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, old[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
