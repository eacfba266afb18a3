package doctor

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/offramp-dev/offramp/internal/status/view"
)

// skips has what was left out, by kind and reason.
type skips map[[2]string]view.Skipped

func (s *skips) add(kind, namespace, name, reason string) {
	const named = 3
	if *s == nil {
		*s = skips{}
	}
	key := [2]string{kind, reason}
	entry := (*s)[key]
	if entry.Kind, entry.Reason, entry.Count = kind, reason, entry.Count+1; len(entry.Names) < named {
		name = strings.TrimPrefix(namespace+"/"+cmp.Or(name, "(no name)"), "/")
		entry.Names = append(slices.Clip(entry.Names), name)
	}
	(*s)[key] = entry
}

// sorted puts the kinds that no check reads last, since a chart has many.
func (s skips) sorted() []view.Skipped {
	all := slices.AppendSeq([]view.Skipped{}, maps.Values(s))
	rank := func(entry view.Skipped) int { return slices.Index([]string{noCheck}, entry.Reason) }
	slices.SortFunc(all, func(a, b view.Skipped) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Reason, b.Reason))
	})
	return all
}
