package wire

import (
	"errors"
	"maps"
	"slices"

	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
)

func attributeList(attributes map[string]string) element {
	return listOf("Attributes", slices.Sorted(maps.Keys(attributes)), func(key string) element { return attribute(key, attributes[key]) })
}

func attribute[T string | bool](key string, value T) element {
	return member(text("Key", key), text("Value", value))
}

func (s *Server) describeTargetGroupAttributes(q query) (result, *apiError) {
	g, err := s.targetGroupWithARN(q.Get("TargetGroupArn"))
	if err != nil {
		return nil, err
	}
	return result{attributeList(g.Attributes())}, nil
}

func (s *Server) modifyTargetGroupAttributes(q query) (result, *apiError) {
	g, refusal := s.targetGroupWithARN(q.Get("TargetGroupArn"))
	if refusal != nil {
		return nil, refusal
	}
	if err := g.SetAttributes(q.tags("Attributes")); errors.Is(err, model.ErrIntervalWithTermination) {
		return nil, refuse("InvalidConfigurationRequest", "%v", err)
	} else if err != nil {
		return nil, invalid("%v", err)
	}
	return result{attributeList(g.Attributes())}, nil
}
