package simnode

import "slices"

// Fate is how a container's program ended.
type Fate struct {
	Pod string
	// Killed is set if SIGKILL or the machine's end came first.
	Killed bool
}

// Fates returns those so far.
func (p *Pool) Fates() []Fate {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.fates)
}

func (p *Pool) ended(fate Fate) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fates = append(p.fates, fate)
}
