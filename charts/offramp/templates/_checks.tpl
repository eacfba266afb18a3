{{/* With values.schema.json, these refuse what offramp would refuse at start. */}}
{{- define "offramp.check" -}}
{{- if and (gt (int .Values.replicaCount) 1) (not (dig "leaderElection" "enabled" true .Values.settings)) }}
{{- fail "More than one replica needs leader election; set replicaCount to 1, or remove settings.leaderElection.enabled." }}
{{- end }}
{{- if lt (values .Values.ports | toStrings | uniq | len) 3 }}
{{- fail "Two of the ports are the same; give ports.api, ports.stopHook and ports.webhook one each." }}
{{- end }}
{{- if and .Values.certManager.issuerRef (not .Values.certManager.enabled) }}
{{- fail "certManager.issuerRef has no effect; set certManager.enabled, or remove it." }}
{{- end }}
{{- if and .Values.networkPolicy.enabled .Values.hostNetwork }}
{{- fail "A NetworkPolicy does not apply to a pod with hostNetwork; turn one of them off." }}
{{- end }}
{{- if not (or .Values.serviceAccount.create .Values.serviceAccount.name) }}
{{- fail "With serviceAccount.create off, name the one to use in serviceAccount.name." }}
{{- end }}
{{- include "offramp.checkDurations" . }}
{{- $settings := .Values.settings }}
{{- if and (dig "longJobs" "protectInstances" false $settings) (not (and (include "offramp.autoScaling" .) (include "offramp.longJobs" . | fromYamlArray))) }}
{{- fail "settings.longJobs.protectInstances would have no effect; set longJobs.namespaces, and turn autoScaling.enabled on." }}
{{- end }}
{{- with dig "serving" "launchHook" "" $settings }}
{{- if eq . (dig "autoScaling" "hookName" "offramp" $settings) }}
{{- fail "settings.serving.launchHook needs another name than autoScaling.hookName." }}
{{- end }}
{{- if not (and (dig "serving" "enabled" false $settings) (include "offramp.autoScaling" $)) }}
{{- fail "settings.serving.launchHook would never be completed; turn serving.enabled and autoScaling.enabled on." }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "offramp.checkDurations" -}}
{{- $values := dict }}
{{- range $range := .Files.Get "ranges.yaml" | fromYamlArray }}
{{- $group := $.Values.settings }}
{{- $path := splitList "." $range.name }}
{{- range initial $path }}{{ $group = get $group . | default dict }}{{ end }}
{{- $value := get $group (last $path) | default $range.default }}
{{- $_ := set $values $range.name $value }}
{{- $least := get $values ($range.notBelow | default "") | default $range.least }}
{{- if or (include "offramp.shorter" (list $value $least)) (include "offramp.shorter" (list $range.most $value)) }}
{{- fail (printf "settings.%s cannot be %s; write a duration from %s to %s." $range.name $value $least $range.most) }}
{{- end }}
{{- /* A flag would override the settles. */}}
{{- if and $range.outlastsSettle (not (contains "--settle" (toString $.Values.extraArgs))) }}
{{- range $settle := list "settle.clb" "settle.nlb" "settle.alb" }}
{{- if not (include "offramp.shorter" (list (get $values $settle) $value)) }}
{{- fail (printf "settings.%s (%s) would end before settings.%s (%s); raise the first, or lower the second." $range.name $value $settle (get $values $settle)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end -}}

{{/* Takes two durations. */}}
{{- define "offramp.shorter" -}}
{{- if lt (include "offramp.seconds" (first .) | float64) (include "offramp.seconds" (last .) | float64) }}true{{ end -}}
{{- end -}}

{{- define "offramp.seconds" -}}
{{- $seconds := 0.0 }}
{{- range regexFindAll "[0-9.]+[a-z]+" . -1 }}
{{- $unit := get (dict "ms" 0.001 "s" 1 "m" 60 "h" 3600) (regexFind "[a-z]+" .) }}
{{- $seconds = addf $seconds (mulf (regexFind "[0-9.]+" .) $unit) }}
{{- end }}
{{- $seconds }}
{{- end -}}
