package main

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/CycloneDX/cyclonedx-go"
)

// billOfMaterials lists the Go modules that the binaries record. The image has no other code.
func billOfMaterials(binaries []binary) ([]byte, error) {
	main := component(cyclonedx.ComponentTypeApplication, binaries[0].info.Main.Path, binaries[0].version)
	libraries := map[string]cyclonedx.Component{
		"stdlib": component(cyclonedx.ComponentTypeLibrary, "stdlib", binaries[0].info.GoVersion),
	}
	for _, b := range binaries {
		for _, module := range b.info.Deps {
			libraries[module.Path] = component(cyclonedx.ComponentTypeLibrary, module.Path, module.Version)
		}
	}
	bom := cyclonedx.NewBOM()
	bom.Metadata = &cyclonedx.Metadata{Component: &main}
	bom.Components = new(slices.SortedFunc(maps.Values(libraries), func(a, b cyclonedx.Component) int { return strings.Compare(a.Name, b.Name) }))
	var text bytes.Buffer
	err := cyclonedx.NewBOMEncoder(&text, cyclonedx.BOMFileFormatJSON).SetPretty(true).EncodeVersion(bom, cyclonedx.SpecVersion1_6)
	return text.Bytes(), err
}

func component(kind cyclonedx.ComponentType, module, version string) cyclonedx.Component {
	url := "pkg:golang/" + module + "@" + strings.ReplaceAll(version, "+", "%2B")
	return cyclonedx.Component{BOMRef: url, Type: kind, Name: module, Version: version, PackageURL: url}
}
