package model

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Switches names those of Unverified that Set can flip.
func Switches() (names []string) {
	for field := range reflect.TypeFor[Unverified]().Fields() {
		if field.Type.Kind() == reflect.Bool {
			names = append(names, field.Name)
		}
	}
	return names
}

// Set turns on the switches in a list with commas. With String and Type, it makes Unverified a flag's value.
func (u *Unverified) Set(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		if !slices.Contains(Switches(), name) {
			return fmt.Errorf("there is no switch %q; write any of %s", name, strings.Join(Switches(), ", "))
		}
		reflect.ValueOf(u).Elem().FieldByName(name).SetBool(true)
	}
	return nil
}

// String lists the switches that are on.
func (u *Unverified) String() string {
	off := func(name string) bool { return !reflect.ValueOf(u).Elem().FieldByName(name).Bool() }
	return strings.Join(slices.DeleteFunc(Switches(), off), ",")
}

// Type names the value in a flag's help.
func (*Unverified) Type() string { return "names" }
