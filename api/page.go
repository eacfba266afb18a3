package api

import (
	"embed"
	"net/http"

	"github.com/go-chi/chi/v5"
)

//go:embed page
var page embed.FS

func servePage(router chi.Router) {
	for route, file := range map[string]string{
		"/": "page/status.html", "/status.js": "page/status.js", "/status.css": "page/status.css",
	} {
		router.Get(route, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; "+
				"connect-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'")
			w.Header().Set("Cache-Control", "no-cache")
			http.ServeFileFS(w, r, page, file)
		})
	}
}
