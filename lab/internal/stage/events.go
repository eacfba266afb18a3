package stage

import (
	"slices"
	"strings"
	"time"
)

func (st *Stage) cloudEvent(sentence string) {
	st.Log.Info("AWS: " + sentence)
	st.mu.Lock()
	defer st.mu.Unlock()
	st.cloudEvents, st.eventTimes = append(st.cloudEvents, sentence), append(st.eventTimes, time.Now())
}

// LastEvent is when the stand-in last announced something with these words, or zero.
func (st *Stage) LastEvent(words string) time.Time {
	st.mu.Lock()
	defer st.mu.Unlock()
	for i, event := range slices.Backward(st.cloudEvents) {
		if strings.Contains(event, words) {
			return st.eventTimes[i]
		}
	}
	return time.Time{}
}

// CountEvents counts the announcements with these words.
func (st *Stage) CountEvents(words string) (n int) {
	st.mu.Lock()
	defer st.mu.Unlock()
	for _, event := range st.cloudEvents {
		if strings.Contains(event, words) {
			n++
		}
	}
	return n
}
