// Package relay has what the Collector components share, since each takes spans
// at one time and passes them on at another: tenants, retries, shutdown, and the
// checks of settings and of input. Of the Collector it imports only pdata, so
// that the root module need require no more.
package relay

import "fmt"

// TenantName returns a text that is equal for the requests that agree in the
// metadata of the given keys. Get returns a request's values for a key.
func TenantName(keys []string, get func(string) []string) string {
	var name []byte
	for _, key := range keys {
		name = fmt.Appendf(name, "%q", get(key))
	}
	return string(name)
}

// TenantMetadata returns the metadata that a tenant's batches carry.
func TenantMetadata(keys []string, get func(string) []string) map[string][]string {
	kept := map[string][]string{}
	for _, key := range keys {
		if values := get(key); len(values) > 0 {
			kept[key] = values
		}
	}
	return kept
}
