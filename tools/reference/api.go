package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"

	"github.com/offramp-dev/offramp/api"
)

// document is the part of OpenAPI that the reference shows.
type document struct {
	Paths map[string]struct {
		Get struct {
			Summary    string
			Parameters []struct {
				Name, Description string
				Schema            schema
			}
			Responses map[string]struct {
				Content map[string]struct{ Schema schema }
			}
		}
	}
	Components struct{ Schemas map[string]schema }
}

type schema struct {
	Ref                 string `json:"$ref"`
	Type                json.RawMessage
	Format, Description string
	Enum                []string
	Items               *schema
	Properties          map[string]schema
}

func (s schema) String() string {
	switch {
	case s.Ref != "":
		return path.Base(s.Ref)
	case s.Items != nil:
		return "list of " + s.Items.String()
	case s.Format == "date-time":
		return "time"
	}
	return strings.Trim(string(s.Type), `"`)
}

func apiTables() (string, error) {
	answer := httptest.NewRecorder()
	api.New(nil, nil).ServeHTTP(answer, httptest.NewRequestWithContext(context.Background(), http.MethodGet, "/openapi.json", nil))
	var spec document
	if err := json.Unmarshal(answer.Body.Bytes(), &spec); err != nil {
		return "", fmt.Errorf("read /openapi.json: %w", err)
	}
	routes, parameters := [][]string{{"`GET`", "Answers", "As"}}, [][]string{{"Route", "Parameter", "Meaning"}}
	for _, route := range slices.Sorted(maps.Keys(spec.Paths)) {
		get := spec.Paths[route].Get
		routes = append(routes, []string{code(route), get.Summary, get.Responses["200"].Content["application/json"].Schema.String()})
		for _, p := range get.Parameters {
			parameters = append(parameters, []string{code(route), code(p.Name), strings.TrimSpace(p.Description + " " + code(p.Schema.Enum...))})
		}
	}
	fields := [][]string{{"Of", "Field", "Type", "Meaning"}}
	for _, name := range slices.Sorted(maps.Keys(spec.Components.Schemas)) {
		properties := spec.Components.Schemas[name].Properties
		for _, field := range slices.Sorted(maps.Keys(properties)) {
			if !strings.HasPrefix(name, "Error") {
				fields = append(fields, []string{name, code(field), properties[field].String(), properties[field].Description})
			}
		}
	}
	return table(routes) + "\n" + table(parameters) + "\n" + table(fields), nil
}
