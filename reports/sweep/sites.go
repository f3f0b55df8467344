package sweep

import (
	"slices"
	"strconv"
	"strings"

	"github.com/zksim/zksim/internal/xslices"
	"github.com/zksim/zksim/recipes/scenario"
)

// seenFrom is the point as the clients of one of its sites see it.
func seenFrom(p scenario.Point, site scenario.SiteShare) scenario.Point {
	p.Estimates = site.Estimates
	return p
}

// siteTable has a row for each site of each point: what stands there, and the medians of its clients.
// It has no columns if all is in one site.
func siteTable(s *scenario.Sweep) (keys, layout, medians []column) {
	var points []scenario.Point
	var sites []scenario.SiteShare
	for _, p := range ordered(s) {
		for _, site := range p.Sites {
			points, sites = append(points, seenFrom(p, site)), append(sites, site)
		}
	}
	if len(sites) == 0 {
		return nil, nil, nil
	}
	keys = append(placeColumns(s, points), textColumn(sites, "site", false, func(site scenario.SiteShare) string { return site.Name }))
	layout = []column{
		countColumn(sites, "servers here", func(site scenario.SiteShare) int { return site.Servers }),
		textColumn(sites, "leader", false, func(site scenario.SiteShare) string {
			return strings.Join(xslices.Map(site.Leaders, func(myid int) string { return "s" + strconv.Itoa(myid) }), " or ")
		}),
	}
	if slices.ContainsFunc(sites, func(site scenario.SiteShare) bool { return site.Observers > 0 }) {
		layout = append(layout, countColumn(sites, "observers here", func(site scenario.SiteShare) int { return site.Observers }))
	}
	layout = append(layout, countColumn(sites, "clients here", func(site scenario.SiteShare) int { return site.Clients }))
	return keys, layout, metricColumns(points, measured(&scenario.Sweep{Points: points}, scenario.Quantities()...))
}
