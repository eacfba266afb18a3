package api

import (
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
)

// serveMetrics answers every scrape. Only a caller that may read /v1/findings learns which checks fail.
func serveMetrics(from source, metrics prometheus.Gatherer) http.HandlerFunc {
	all := promhttp.HandlerFor(metrics, promhttp.HandlerOpts{})
	public := promhttp.HandlerFor(prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := metrics.Gather()
		for _, family := range families {
			if family.GetName() == "offramp_findings" {
				family.Metric = bySeverity(family.GetMetric())
			}
		}
		return families, err
	}), promhttp.HandlerOpts{})
	return func(w http.ResponseWriter, r *http.Request) {
		handler := public
		if status, _ := authorize(from, r); status == http.StatusOK {
			handler = all
		}
		handler.ServeHTTP(w, r)
	}
}

func bySeverity(findings []*dto.Metric) (sums []*dto.Metric) {
	for _, finding := range findings {
		severity := finding.GetLabel()[slices.IndexFunc(finding.GetLabel(), func(label *dto.LabelPair) bool {
			return label.GetName() == "severity"
		})]
		i := slices.IndexFunc(sums, func(sum *dto.Metric) bool { return sum.GetLabel()[0].GetValue() == severity.GetValue() })
		if i < 0 {
			i, sums = len(sums), append(sums, &dto.Metric{Label: []*dto.LabelPair{severity}})
		}
		sums[i].Gauge = &dto.Gauge{Value: new(sums[i].GetGauge().GetValue() + finding.GetGauge().GetValue())}
	}
	return sums
}
