package remover

import "strings"

// Impatient reports whether a user repeats a refused eviction with no pause, unless told to make one. kured does.
func Impatient(user string) bool {
	return strings.Contains(user[strings.LastIndex(user, ":")+1:], "kured")
}
