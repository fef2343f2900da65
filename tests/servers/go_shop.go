// SPDX-License-Identifier: GPL-2.0

// A shop on net/http. Under each pool, /KIND/slow keeps a share for long, and /KIND/quick does not.
package main

import (
	"context"
	"database/sql"
	"io"
	"log"
	"net/http"
	"os"

	_ "github.com/lib/pq"
)

var slots = make(chan struct{}, 3)
var db *sql.DB

func renderInvoice() {
	if response, err := http.Get("http://127.0.0.1:" + os.Getenv("BACKEND") + "/300"); err == nil {
		io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
}

func showPrice()     {}
func monthlyReport() { db.Exec("SELECT pg_sleep(0.3)") }
func showOrder()     { db.Exec("SELECT 1") }
func exportOrders()  { db.Conn(context.Background()) }

func limited(work func()) func() {
	return func() {
		slots <- struct{}{}
		defer func() { <-slots }()
		work()
	}
}

func main() {
	db, _ = sql.Open("postgres", "sslmode=disable")
	db.SetMaxOpenConns(4)
	db.SetMaxIdleConns(4)
	for path, work := range map[string]func(){
		"/up": showPrice, "/semaphore/slow": limited(renderInvoice), "/semaphore/quick": limited(showPrice),
		"/database/slow": monthlyReport, "/database/quick": showOrder, "/database/leak": exportOrders,
	} {
		work := work
		http.HandleFunc(path, func(http.ResponseWriter, *http.Request) { work() })
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
}
