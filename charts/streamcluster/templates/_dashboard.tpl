{{/* Grafana's model of files/panels.yaml, on its grid of 24 columns. */}}
{{- define "streamcluster.dashboard" -}}
{{- $source := dict "type" "prometheus" "uid" "${datasource}" | toJson }}
{{- $here := `namespace="$namespace", stream_cluster="$cluster"` }}
uid: streamcluster
title: StreamCluster
tags: [streamcluster]
schemaVersion: 39
graphTooltip: 1
refresh: 30s
time: {from: now-1h, to: now}
templating:
  list:
    - {name: datasource, label: Data source, type: datasource, query: prometheus}
    - name: namespace
      label: Namespace
      type: query
      datasource: {{ $source }}
      query: label_values(streamcluster_ready, namespace)
      refresh: 2
      sort: 1
    - name: cluster
      label: Cluster
      type: query
      datasource: {{ $source }}
      query: label_values(streamcluster_ready{namespace="$namespace"}, stream_cluster)
      refresh: 2
      sort: 1
panels:
{{- $id := 0 }}
{{- $y := 0 }}
{{- range $row := (.Files.Get "files/panels.yaml" | fromYaml).rows }}
  {{- $isStat := eq ($row.type | default "") "stat" }}
  {{- $across := ternary 6 3 $isStat }}
  {{- $width := div 24 $across }}
  {{- $height := ternary 4 8 $isStat }}
  {{- $id = add1 $id }}
  - id: {{ $id }}
    type: row
    title: {{ quote $row.title }}
    collapsed: false
    panels: []
    gridPos: {{ dict "x" 0 "y" $y "w" 24 "h" 1 | toJson }}
  {{- $y = add1 $y }}
  {{- range $index, $panel := $row.panels }}
  {{- $id = add1 $id }}
  - id: {{ $id }}
    type: {{ ternary "stat" "timeseries" $isStat }}
    title: {{ quote .title }}
    description: {{ .description | default "" | quote }}
    datasource: {{ $source }}
    gridPos: {{ dict "x" (mul $width (mod $index $across)) "y" (add $y (mul $height (div $index $across))) "w" $width "h" $height | toJson }}
    fieldConfig:
      overrides: []
      defaults:
        unit: {{ .unit | default "short" }}
        min: 0
        thresholds:
          mode: absolute
          steps:
            - {color: {{ if .alarm }}green{{ else }}text{{ end }}, value: null}
            {{- with .alarm }}
            - {color: red, value: {{ . }}}
            {{- end }}
    targets:
      {{- range $number, $legend := keys .queries | sortAlpha }}
      - refId: {{ index (list "A" "B" "C" "D") $number | quote }}
        expr: {{ get $panel.queries $legend | replace "HERE" $here | quote }}
        legendFormat: {{ quote $legend }}
        instant: {{ $isStat }}
      {{- end }}
  {{- end }}
  {{- $y = add $y (mul $height (div (add (len $row.panels) $across -1) $across)) }}
{{- end }}
{{- end }}
