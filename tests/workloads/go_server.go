// SPDX-License-Identifier: GPL-2.0

// go_server MODE MS: prints how much it got done a second. With 0 ms, it runs until it is killed.
//
//	alone    one goroutine takes a mutex that nobody else wants
//	serve    an HTTP server and its clients; each request has some work to do under one mutex
//	journal  the same, and a goroutine syncs a file while it holds that mutex
//	channels goroutines take tokens from one channel, and pass their results on by another
package main

import (
	"fmt"
	"hash/fnv"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const clients = 32

var (
	stockLock sync.Mutex
	stock     = make([]byte, 8<<10)
	finished  int64
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func alone() {
	for {
		for i := 0; i < 10000; i++ {
			stockLock.Lock()
			stockLock.Unlock()
		}
		atomic.AddInt64(&finished, 10000)
	}
}

func reserve(out http.ResponseWriter, _ *http.Request) {
	sum := fnv.New64()
	stockLock.Lock()
	sum.Write(stock)
	stockLock.Unlock()
	fmt.Fprintln(out, sum.Sum64())
}

func ask(url string) {
	client := http.Client{Transport: &http.Transport{}}
	for {
		reply, err := client.Get(url)
		must(err)
		io.Copy(io.Discard, reply.Body)
		reply.Body.Close()
		atomic.AddInt64(&finished, 1)
	}
}

func serve() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	go http.Serve(listener, http.HandlerFunc(reserve))
	for i := 0; i < clients; i++ {
		go ask("http://" + listener.Addr().String())
	}
}

//go:noinline
func saveStock(file *os.File, data []byte) {
	stockLock.Lock()
	defer stockLock.Unlock()
	for since := time.Now(); time.Since(since) < 30*time.Millisecond; {
		_, err := file.WriteAt(data, 0)
		must(err)
		must(file.Sync())
	}
}

func archiver() {
	file, err := os.OpenFile("journal", os.O_CREATE|os.O_WRONLY|syscall.O_DIRECT, 0o644)
	must(err)
	data, err := syscall.Mmap(-1, 0, 4<<20, syscall.PROT_READ, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	must(err)
	for {
		saveStock(file, data)
		time.Sleep(5 * time.Millisecond)
	}
}

func produce(tokens chan struct{}, results chan<- uint64) {
	for {
		tokens <- struct{}{}
		sum := fnv.New64()
		sum.Write(stock[:1024])
		results <- sum.Sum64()
		<-tokens
	}
}

func channels() {
	tokens, results := make(chan struct{}, 4), make(chan uint64)
	for i := 0; i < clients; i++ {
		go produce(tokens, results)
	}
	for range results {
		atomic.AddInt64(&finished, 1)
	}
}

// As an agent on a node: workers with nothing to do, and one that wakes each second.
func idle() {
	jobs := make(chan int)
	for i := 0; i < 20; i++ {
		go func() { <-jobs }()
	}
	go func() {
		for range time.Tick(time.Second) {
		}
	}()
}

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: go_server alone|serve|journal|channels|idle MS")
		os.Exit(2)
	}
	length, err := time.ParseDuration(os.Args[2] + "ms")
	must(err)
	since := time.Now()
	switch os.Args[1] {
	case "alone":
		go alone()
	case "channels":
		go channels()
	case "idle":
		idle()
	case "journal":
		go archiver()
		fallthrough
	default:
		serve()
	}
	if length == 0 {
		must(os.WriteFile("ready", nil, 0o644))
		select {}
	}
	time.Sleep(length)
	fmt.Printf("%.0f\n", float64(atomic.LoadInt64(&finished))/time.Since(since).Seconds())
}
