// Package relay has what every Collector component needs, since each takes spans
// at one time and passes them on at another: shutdown, status, the labels of
// metrics and the checks of settings. Of the Collector it imports only pdata, so
// that the root module need require no more.
package relay
