package api

import (
	"embed"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"
)

//go:embed page
var page embed.FS

func servePage(router chi.Router) {
	files, _ := page.ReadDir("page")
	for _, file := range files {
		router.Get(strings.TrimSuffix("/"+file.Name(), "status.html"), func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; "+
				"connect-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'")
			w.Header().Set("Cache-Control", "no-cache")
			http.ServeFileFS(w, r, page, "page/"+file.Name())
		})
	}
}
