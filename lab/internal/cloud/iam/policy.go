// Package iam judges calls by an IAM policy document.
package iam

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

// Policy is the part of IAM's language that the stand-in can judge. Anything
// else is refused, since skipping it could allow what AWS would deny.
type Policy struct {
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

// Access is one call, as IAM sees it.
type Access struct {
	Action, Resource string
	// Context has the condition keys, in lower case: IAM ignores their case, a tag's key included.
	Context map[string]string
}

// Parse refuses a document that IAM would, or that the stand-in cannot judge.
func Parse(document []byte) (*Policy, error) {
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
	var p Policy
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

// Allows reports whether any statement does.
func (p *Policy) Allows(a Access) bool {
	return slices.ContainsFunc(p.Statement, func(s statement) bool {
		return slices.ContainsFunc(s.Action, func(pattern string) bool { return like(strings.ToLower(pattern), strings.ToLower(a.Action)) }) &&
			slices.ContainsFunc(s.Resource, func(pattern string) bool { return likeARN(pattern, a.Resource) }) &&
			a.meets(s.Condition.StringEquals, func(want, got string, present bool) bool { return present && want == got }) &&
			a.meets(s.Condition.StringLike, func(want, got string, present bool) bool { return present && like(want, got) }) &&
			a.meets(s.Condition.Null, func(want, _ string, present bool) bool { return want == fmt.Sprint(!present) })
	})
}

// meets needs every key to match one of its values.
func (a Access) meets(conditions map[string]oneOrMore, match func(want, got string, present bool) bool) bool {
	for key, values := range conditions {
		got, present := a.Context[strings.ToLower(key)]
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
