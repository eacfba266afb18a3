package main

import (
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

const gridWidth = 24

var dataSource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

// board is a row of answers at a glance, over graphs in two columns.
type board struct {
	uid, title string
	answers    []answer
	graphs     []graph
}

// answer is one number. It is green, and takes the colour bad from the value badFrom on; or, with badFrom 0, while it is below 1.
type answer struct {
	title, description, unit, expr string
	badFrom                        float64
	bad                            string
}

type graph struct {
	title, description, unit string
	lines                    []line
}

// line is a query, in which HERE stands for the chosen clusters.
type line struct{ expr, legend string }

func (l line) query(number int) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().Datasource(dataSource).RefId("ABCDEFGH"[number : number+1]).
		Expr(strings.ReplaceAll(l.expr, "HERE", `cluster=~"$cluster"`)).LegendFormat(l.legend)
}

// builder makes the classic form of a dashboard, since the newer one needs a recent Grafana.
func (b board) builder() *dashboard.DashboardBuilder { //nolint:staticcheck // see above
	d := dashboard.NewDashboardBuilder(b.title). //nolint:staticcheck // see above
							Uid(b.uid).Tags([]string{"offramp"}).Time("now-3h", "now").Refresh("30s").Tooltip(dashboard.DashboardCursorSyncCrosshair).
							WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
							WithVariable(dashboard.NewQueryVariableBuilder("cluster").Label("Cluster").Datasource(dataSource).
								Query(dashboard.StringOrMap{String: new("label_values(offramp_leader, cluster)")}).
								Refresh(dashboard.VariableRefreshOnTimeRangeChanged).IncludeAll(true).AllValue(".*"))
	var id uint32
	for _, a := range b.answers {
		id++
		d.WithPanel(a.panel().Id(id).Span(gridWidth / uint32(len(b.answers)))) //nolint:gosec // a handful
	}
	for _, g := range b.graphs {
		id++
		d.WithPanel(g.panel().Id(id))
	}
	return d
}

func (a answer) panel() *stat.PanelBuilder {
	steps := []dashboard.Threshold{{Color: "green"}, {Color: a.bad, Value: &a.badFrom}}
	if a.badFrom == 0 {
		steps = []dashboard.Threshold{{Color: a.bad}, {Color: "green", Value: new(1.0)}}
	}
	return stat.NewPanelBuilder().Title(a.title).Description(a.description).Datasource(dataSource).Unit(a.unit).Decimals(0).Height(4).
		ColorMode(common.BigValueColorModeBackground).GraphMode(common.BigValueGraphModeNone).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(steps)).
		WithTarget(line{expr: a.expr}.query(0).Instant())
}

func (g graph) panel() *timeseries.PanelBuilder {
	panel := timeseries.NewPanelBuilder().Title(g.title).Description(g.description).Datasource(dataSource).Unit(g.unit).Min(0).Span(gridWidth / 2).Height(8).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom))
	for i, l := range g.lines {
		panel.WithTarget(l.query(i).Range())
	}
	return panel
}
