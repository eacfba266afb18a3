package wire

import (
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
)

// query is a request in AWS's Query protocol.
type query struct {
	url.Values
	// byOwner is set on a call with OwnerAccessKeyID.
	byOwner bool
}

// list reads name.member.1, name.member.2 and so on, each followed by suffix.
func (q query) list(name, suffix string) []string {
	var values []string
	for n := 1; q.Has(memberKey(name, n) + suffix); n++ {
		values = append(values, q.Get(memberKey(name, n)+suffix))
	}
	return values
}

// tags reads a list of Key and Value pairs.
func (q query) tags(name string) model.Tags {
	tags := model.Tags{}
	for n, key := range q.list(name, ".Key") {
		tags[key] = q.Get(memberKey(name, n+1) + ".Value")
	}
	return tags
}

// number gives fallback for a missing value, and -1, which no range admits, for a malformed one.
func (q query) number(name string, fallback int) int {
	if !q.Has(name) {
		return fallback
	}
	n, err := strconv.ParseInt(q.Get(name), 10, 32)
	if err != nil {
		return -1
	}
	return int(n)
}

func (q query) duration(name string, fallback time.Duration) time.Duration {
	return time.Duration(q.number(name, seconds(fallback))) * time.Second
}

func parsePort(text string) (int32, *apiError) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, invalid("Port must be from 1 to 65535")
	}
	return int32(port), nil
}

func memberKey(list string, n int) string { return fmt.Sprintf("%s.member.%d", list, n) }

// paging is one API's names and limits for pages.
type paging struct {
	token, size, next string
	usual, largest    int
	// endsWithEmptyToken sends the last page with an empty token instead of none.
	endsWithEmptyToken bool
}

// page cuts out the page that q asks for, and returns it with the element that leads on.
func page[T any](s *Server, q query, p paging, items []T) ([]T, result, *apiError) {
	size, start := p.usual, 0
	if q.Has(p.size) {
		var err error
		if size, err = strconv.Atoi(q.Get(p.size)); err != nil || size < 1 || size > p.largest {
			return nil, nil, invalid("%s must be from 1 to %d", p.size, p.largest)
		}
	}
	// The cloud controller reads only the first page of some listings, and counts on its usual size.
	if s.options.PageSize > 0 && !q.byOwner {
		size = min(size, s.options.PageSize)
	}
	if q.Has(p.token) {
		raw, err := base64.StdEncoding.DecodeString(q.Get(p.token))
		if err == nil {
			start, err = strconv.Atoi(string(raw))
		}
		if err != nil || start < 0 {
			return nil, nil, invalid("Invalid %s", p.token)
		}
	}
	start = min(start, len(items))
	end := min(start+size, len(items))
	var next result
	if end < len(items) {
		next = result{text(p.next, base64.StdEncoding.EncodeToString([]byte(strconv.Itoa(end))))}
	} else if p.endsWithEmptyToken {
		next = result{text(p.next, "")}
	}
	return items[start:end], next, nil
}

// element is a piece of an XML reply.
type element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

func node(name string, children ...element) element {
	return element{XMLName: xml.Name{Local: name}, Children: children}
}

func text[T ~string | int | int32 | bool](name string, value T) element {
	return element{XMLName: xml.Name{Local: name}, Text: fmt.Sprint(value)}
}

func member(children ...element) element { return node("member", children...) }

// listOf renders a list, which is an empty element when there are no items.
func listOf[T any](name string, items []T, render func(T) element) element {
	list := node(name)
	for _, item := range items {
		list.Children = append(list.Children, render(item))
	}
	return list
}

func textList(name string, values []string) element {
	return listOf(name, values, func(value string) element { return text("member", value) })
}

func tagList(t model.Tags) element {
	return listOf("Tags", slices.Sorted(maps.Keys(t)), func(key string) element {
		return member(text("Key", key), text("Value", t[key]))
	})
}

// lookUp resolves every key, or fails as a whole: AWS has no errors per item.
func lookUp[T any](keys []string, find func(string) (T, *apiError)) ([]T, *apiError) {
	var found []T
	for _, key := range keys {
		item, err := find(key)
		if err != nil {
			return nil, err
		}
		found = append(found, item)
	}
	return found, nil
}

func first[T any](items []T, missing *apiError, match func(T) bool) (T, *apiError) {
	if n := slices.IndexFunc(items, match); n >= 0 {
		return items[n], nil
	}
	var none T
	return none, missing
}

func seconds(d time.Duration) int { return int(d / time.Second) }
