// SPDX-License-Identifier: GPL-2.0

// go_waits SCENE COUNT MS: goroutines whose waits are known, beside a pool of idle ones.
package main

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

var (
	cartLock    sync.Mutex
	journalLock sync.Mutex
	indexLock   sync.RWMutex
	count       int
	length      time.Duration
	sink        int
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// As measure() in workload.h.
func record(kind, name string, spent time.Duration) {
	if path := os.Getenv("MEASURED"); path != "" {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		must(err)
		fmt.Fprintf(file, "{\"kind\": %q, \"name\": %q, \"ns\": %d}\n", kind, name, spent)
		must(file.Close())
	}
}

// Returns once so many goroutines are parked inside that function.
func awaitParked(function string, wanted int) {
	for text := make([]byte, 1<<22); ; time.Sleep(200 * time.Microsecond) {
		parked := 0
		for _, stack := range strings.Split(string(text[:runtime.Stack(text, true)]), "\n\n") {
			head, _, _ := strings.Cut(stack, "\n")
			if strings.Contains(stack, "\nmain."+function+"(") &&
				(strings.Contains(head, "[semacquire") || strings.Contains(head, "Mutex.")) {
				parked++
			}
		}
		if parked >= wanted {
			return
		}
	}
}

// Each way to have nothing to do. Some of them are woken all the time.
func startIdlePool() {
	var never sync.WaitGroup
	jobs, news := make(chan int), sync.NewCond(new(sync.Mutex))
	never.Add(1)
	go never.Wait()
	go func() { <-jobs }()
	go func() {
		news.L.Lock()
		for {
			news.Wait()
		}
	}()
	go func() {
		for {
			var batch sync.WaitGroup
			batch.Add(1)
			time.AfterFunc(20*time.Millisecond, batch.Done)
			batch.Wait()
			news.Signal()
		}
	}()
}

//go:noinline
func addItem(done chan bool) {
	since := time.Now()
	cartLock.Lock()
	spent := time.Since(since)
	cartLock.Unlock()
	record("wait", "addItem", spent)
	done <- true
}

//go:noinline
func search(done chan bool) {
	since := time.Now()
	indexLock.RLock()
	spent := time.Since(since)
	indexLock.RUnlock()
	record("wait", "search", spent)
	done <- true
}

//go:noinline
func update(done chan bool) {
	since := time.Now()
	indexLock.Lock()
	spent := time.Since(since)
	indexLock.Unlock()
	record("wait", "update", spent)
	done <- true
}

//go:noinline
func nap() { time.Sleep(length) }

//go:noinline
func crunch() {
	for end := time.Now().Add(length); time.Now().Before(end); {
		for i := 0; i < 200000; i++ {
			sink += i ^ sink>>3
		}
	}
}

//go:noinline
func awaitReply() {
	reply := make(chan bool)
	time.AfterFunc(length, func() { reply <- true })
	<-reply
}

//go:noinline
func askServer() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	client, err := net.Dial("tcp", listener.Addr().String())
	must(err)
	time.AfterFunc(length, func() { listener.Close() })
	client.Read(make([]byte, 1))
	client.Close()
}

// Go knows nothing of this pipe, so the goroutine stays on its thread.
//
//go:noinline
func readPipe() {
	ends := make([]int, 2)
	must(syscall.Pipe(ends))
	time.AfterFunc(length, func() { syscall.Close(ends[1]) })
	syscall.Read(ends[0], make([]byte, 1))
	syscall.Close(ends[0])
}

//go:noinline
func holdWhile(lock sync.Locker, waiter func(chan bool), name string, work func()) {
	done := make(chan bool)
	lock.Lock()
	go waiter(done)
	awaitParked(name, 1)
	work()
	lock.Unlock()
	<-done
}

//go:noinline
func keeper(round func(), done chan bool) {
	for i := 0; i < count; i++ {
		round()
	}
	done <- true
}

func keep(round func()) {
	done := make(chan bool)
	go keeper(round, done)
	<-done
}

func keepCart(work func()) {
	keep(func() { holdWhile(&cartLock, addItem, "addItem", work) })
}

// It runs on the thread that the holder has left.
//
//go:noinline
func bystander() {
	for {
		for i := 0; i < 100000; i++ {
			sink ^= i
		}
		runtime.Gosched()
	}
}

//go:noinline
func checkout(done chan bool) {
	inner := make(chan bool)
	cartLock.Lock()
	go addItem(inner)
	awaitParked("addItem", 1)
	since := time.Now()
	journalLock.Lock()
	spent := time.Since(since)
	journalLock.Unlock()
	cartLock.Unlock()
	record("wait", "checkout", spent)
	done <- <-inner
}

// Its stack grows on the way to the lock, is moved while it waits, and is checked afterwards.
//
//go:noinline
func descend(depth int, isDeep bool) int {
	var frame [16]int
	own := &frame[depth%len(frame)]
	*own = depth
	if depth > 0 {
		return descend(depth-1, isDeep) + *own
	}
	if !isDeep {
		cartLock.Lock()
		cartLock.Unlock()
	}
	return 0
}

//go:noinline
func climber(depth int, sums chan int) {
	sums <- descend(depth, false) + descend(2000, true) + descend(depth, false)
}

func grow() {
	sums, total := make(chan int), 0
	cartLock.Lock()
	for depth := 0; depth < count; depth++ {
		go climber(depth, sums)
	}
	awaitParked("descend", count)
	go func() {
		for i := 0; i < 3; i++ {
			runtime.GC()
		}
		cartLock.Unlock()
	}()
	for depth := 0; depth < count; depth++ {
		total += <-sums - depth*(depth+1) - 2000*2001/2
	}
	fmt.Println("off by", total)
}

//go:noinline
func trader(end time.Time, done chan bool) {
	for i := 0; time.Now().Before(end); i++ {
		var lock sync.Locker = &cartLock
		if i%3 == 1 {
			lock = &indexLock
		} else if i%3 == 2 {
			lock = indexLock.RLocker()
		}
		lock.Lock()
		time.Sleep(200 * time.Microsecond)
		lock.Unlock()
	}
	done <- true
}

// Records what Go's own block profile has for the locks.
func crowd() {
	done := make(chan bool)
	runtime.SetBlockProfileRate(1)
	for i := 0; i < count; i++ {
		go trader(time.Now().Add(length), done)
	}
	for i := 0; i < count; i++ {
		<-done
	}
	var text strings.Builder
	var rate, cycles float64
	var events time.Duration
	must(pprof.Lookup("block").WriteTo(&text, 1))
	_, entries, _ := strings.Cut(text.String(), "cycles/second=")
	head, entries, _ := strings.Cut(entries, "\n")
	fmt.Sscan(head, &rate)
	for _, entry := range strings.Split(entries, "\n\n") {
		if strings.Contains(entry, "Mutex).") && strings.Contains(entry, "main.trader") {
			fmt.Sscan(entry, &cycles, &events)
			record("profile", "time", time.Duration(cycles/rate*1e9))
			record("profile", "count", events)
		}
	}
}

// It says so in the file that LINGER names. The hang ends once the file "go" exists.
func hang() {
	done := make(chan bool)
	cartLock.Lock()
	indexLock.Lock()
	for i := 0; i < count; i++ {
		go addItem(done)
	}
	go search(done)
	awaitParked("addItem", count)
	awaitParked("search", 1)
	must(os.WriteFile(os.Getenv("LINGER"), nil, 0o644))
	awaitGate()
	nap()
	cartLock.Unlock()
	indexLock.Unlock()
	for i := 0; i <= count; i++ {
		<-done
	}
}

//go:noinline
func awaitGate() {
	for _, err := os.Stat("go"); err != nil; _, err = os.Stat("go") {
		time.Sleep(10 * time.Millisecond)
	}
}

var scenes = map[string]func(){
	"mutex":   func() { keepCart(nap) },
	"running": func() { keepCart(crunch) },
	"channel": func() { keepCart(awaitReply) },
	"network": func() { keepCart(askServer) },
	"pipe":    func() { keepCart(readPipe) },
	"bystander": func() {
		runtime.GOMAXPROCS(1)
		go bystander()
		keepCart(nap)
	},
	// A reader behind a writer, a writer behind a reader, and a writer behind a writer.
	"rwlock": func() {
		keep(func() {
			holdWhile(&indexLock, search, "search", nap)
			holdWhile(indexLock.RLocker(), update, "update", nap)
			holdWhile(&indexLock, update, "update", nap)
		})
	},
	"chain": func() { keep(func() { holdWhile(&journalLock, checkout, "checkout", nap) }) },
	"exit": func() {
		cartLock.Lock()
		since := time.Now()
		go addItem(nil)
		awaitParked("addItem", 1)
		nap()
		record("wait", "addItem", time.Since(since))
	},
	"gated": func() {
		must(os.WriteFile("ready", nil, 0o644))
		awaitGate()
		keepCart(nap)
	},
	"grow":  grow,
	"crowd": crowd,
	"hang":  hang,
}

func main() {
	if len(os.Args) != 4 || scenes[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: go_waits SCENE COUNT MS")
		os.Exit(2)
	}
	var err error
	count, err = strconv.Atoi(os.Args[2])
	must(err)
	length, err = time.ParseDuration(os.Args[3] + "ms")
	must(err)
	startIdlePool()
	scenes[os.Args[1]]()
}
