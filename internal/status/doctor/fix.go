package doctor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// A fix is a command for a shell, and may end in a comment with the Helm values that do the same.

// ref names an object as kubectl does.
type ref struct{ kind, namespace, name string }

func (r ref) String() string {
	return r.kind + "/" + strings.TrimPrefix(r.namespace+"/"+r.name, "/")
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_./:=,+@%-]+$`)

// command quotes each word, since names and values come from the cluster.
func command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

func (r ref) kubectl(verb string, rest ...string) string {
	words := append([]string{"kubectl", verb, r.kind + "/" + r.name}, rest...)
	if r.namespace != "" {
		words = append(words, "--namespace="+r.namespace)
	}
	return command(words...)
}

// patch takes a strategic merge patch. Text in it goes through jsonOf.
func (r ref) patch(patch string) string { return r.kubectl("patch", "--patch="+patch) }

func jsonOf[T string | []string](value T) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSpace(text.String())
}

func remark(fix, text string) string { return fix + "  # " + text }

// helm adds a value of the ingress-nginx chart, if the workload is that.
func (w *Workload) helm(fix, values string) string {
	if w.nginx() == nil {
		return fix
	}
	return remark(fix, "Helm: "+values)
}

// patchPods takes the fields of a pod template.
func (w *Workload) patchPods(fields string) string {
	switch w.Kind {
	case "pod":
		return w.ref().patch(`{` + fields + `}`)
	case "cronjob":
		return w.ref().patch(`{"spec":{"jobTemplate":{"spec":{"template":{` + fields + `}}}}}`)
	}
	return w.ref().patch(`{"spec":{"template":{` + fields + `}}}`)
}

func (w *Workload) patchContainer(c *corev1.Container, fields string) string {
	return w.patchPods(`"spec":{"containers":[{"name":` + jsonOf(c.Name) + `,` + fields + `}]}`)
}

// setFlag adds it at the end, where it overrides an earlier one.
func (w *Workload) setFlag(c *corev1.Container, name, value string) string {
	args := slices.DeleteFunc(slices.Clone(c.Args), func(arg string) bool { return strings.HasPrefix(arg, name+"=") })
	return w.patchContainer(c, `"args":`+jsonOf(append(args, name+"="+value)))
}

func setOption(c *corev1.ConfigMap, key, value string) string {
	return ref{"configmap", c.Namespace, c.Name}.patch(`{"data":{` + jsonOf(key) + `:` + jsonOf(value) + `}}`)
}

// annotate takes NAME=VALUE, or NAME- to remove one, without the annotations' common beginning.
func (f front) annotate(pairs ...string) string {
	words := []string{"--overwrite"}
	for _, pair := range pairs {
		words = append(words, annotationPrefix+pair)
	}
	return f.ref().kubectl("annotate", words...)
}

type attribute struct{ key, value string }

// withAttributes keeps an annotation's other attributes.
func (f front) withAttributes(annotation string, set ...attribute) string {
	pairs := slices.DeleteFunc(strings.Split(f.annotation(annotation), ","), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		return name == "" || slices.ContainsFunc(set, func(a attribute) bool { return a.key == name })
	})
	for _, a := range set {
		pairs = append(pairs, a.key+"="+a.value)
	}
	return f.annotate(annotation + "=" + strings.Join(pairs, ","))
}

// setGroupAttributes goes to AWS itself where no annotation would set them. Nothing then sets them back.
func (f front) setGroupAttributes(set ...attribute) string {
	if f.owner == balancerController || f.owner == cloudController && set[0].key == proxyKey {
		return f.withAttributes(groupAttributes, set...)
	}
	modify := func(arn string) string {
		words := []string{"aws", "elbv2", "modify-target-group-attributes", "--target-group-arn=" + arn, "--attributes"}
		for _, a := range set {
			words = append(words, "Key="+a.key+",Value="+a.value)
		}
		return command(words...)
	}
	if len(f.arns) == 0 {
		return remark(modify("ARN"), "for each of its target groups; the cloud controller has no annotation for this")
	}
	var commands []string
	for _, arn := range f.arns {
		commands = append(commands, modify(arn))
	}
	return strings.Join(commands, " && ")
}

func (f front) setDraining(d time.Duration) string {
	if f.kind == v1alpha1.KindCLB {
		return f.annotate("connection-draining-enabled=true", fmt.Sprint("connection-draining-timeout=", seconds(d)))
	}
	return f.setGroupAttributes(attribute{delayKey, strconv.Itoa(seconds(d))})
}

func (f front) turnProxyProtocolOn() string {
	if f.kind == v1alpha1.KindCLB || f.owner == balancerController {
		return f.annotate("proxy-protocol=*")
	}
	return f.setGroupAttributes(attribute{proxyKey, "true"})
}

// setOwn takes values of offramp's own chart.
func (e *exam) setOwn(values ...string) string {
	words := []string{"helm", "upgrade", "offramp", "charts/offramp",
		"--namespace=" + cmp.Or(e.settings.Namespace, "offramp"), "--reuse-values"}
	for _, value := range values {
		words = append(words, "--set="+value)
	}
	return command(words...)
}
