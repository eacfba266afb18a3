package cloud

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// largestPolicy is IAM's limit for a managed policy. White space does not count.
const largestPolicy = 6144

// policy is the part of IAM's language that the stand-in can judge. Anything
// else is refused, since skipping it could allow what AWS would deny.
type policy struct {
	Version   string
	Statement []statement
}

type statement struct {
	Sid, Effect      string
	Action, Resource oneOrMore
	Condition        struct{ StringEquals, StringLike, Null map[string]oneOrMore }
}

type oneOrMore []string

func (o *oneOrMore) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, (*[]string)(o))
	}
	*o = oneOrMore{""}
	return json.Unmarshal(data, &(*o)[0])
}

// access is one call, as IAM sees it.
type access struct {
	action, resource string
	// context has the condition keys, in lower case: IAM ignores their case, a tag's key included.
	context map[string]string
}

func parsePolicy(document []byte) (*policy, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, document); err != nil {
		return nil, err
	}
	if compact.Len() > largestPolicy {
		return nil, fmt.Errorf("it has %d characters, and IAM allows %d", compact.Len(), largestPolicy)
	}
	if bytes.Contains(document, []byte("${")) {
		return nil, errors.New("the stand-in knows no policy variables")
	}
	var p policy
	decoder := json.NewDecoder(&compact)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&p); err != nil {
		return nil, err
	}
	if p.Version != "2012-10-17" {
		return nil, errors.New("its Version must be 2012-10-17")
	}
	for n, s := range p.Statement {
		if s.Effect != "Allow" || len(s.Action) == 0 || len(s.Resource) == 0 {
			return nil, fmt.Errorf("statement %d must have the Effect Allow, an Action and a Resource", n+1)
		}
	}
	return &p, nil
}

func (p *policy) allows(a access) bool {
	return slices.ContainsFunc(p.Statement, func(s statement) bool {
		return slices.ContainsFunc(s.Action, func(pattern string) bool { return like(strings.ToLower(pattern), strings.ToLower(a.action)) }) &&
			slices.ContainsFunc(s.Resource, func(pattern string) bool { return likeARN(pattern, a.resource) }) &&
			a.meets(s.Condition.StringEquals, func(want, got string, present bool) bool { return present && want == got }) &&
			a.meets(s.Condition.StringLike, func(want, got string, present bool) bool { return present && like(want, got) }) &&
			a.meets(s.Condition.Null, func(want, _ string, present bool) bool { return want == fmt.Sprint(!present) })
	})
}

// meets needs every key to match one of its values.
func (a access) meets(conditions map[string]oneOrMore, match func(want, got string, present bool) bool) bool {
	for key, values := range conditions {
		got, present := a.context[strings.ToLower(key)]
		if !slices.ContainsFunc(values, func(want string) bool { return match(want, got, present) }) {
			return false
		}
	}
	return true
}

var wildcards = strings.NewReplacer(`\*`, ".*", `\?`, ".")

func like(pattern, text string) bool {
	return regexp.MustCompile("^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$").MatchString(text)
}

// likeARN keeps a wildcard inside its own field.
func likeARN(pattern, arn string) bool {
	const fields = 6
	return pattern == "*" || slices.EqualFunc(strings.SplitN(pattern, ":", fields), strings.SplitN(arn, ":", fields), like)
}
