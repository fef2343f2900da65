// SPDX-License-Identifier: GPL-2.0

// go_hangs SCENE: a hang among goroutines, beside decoys that look like the holder.
//
//	sleeper  one sleeps with a mutex, and others with those of other objects, or after their turn
//	leaked   the same with no holder: it has returned
//	cycle    two take two mutexes in different orders
//	channel  the holder sends to a goroutine that waits for its mutex
//	reader   a reader asks again, behind a writer
package main

import (
	"fmt"
	"os"
	"sync"
	"time"
)

type Store struct {
	items   int
	mu      sync.Mutex
	index   sync.RWMutex
	changes chan int
}

func pause() { time.Sleep(100 * time.Millisecond) }

//go:noinline
func (s *Store) compact() {
	s.mu.Lock()
	time.Sleep(time.Hour)
	s.items++
	s.mu.Unlock()
}

//go:noinline
func (s *Store) countThenSleep() {
	for {
		s.mu.Lock()
		s.items++
		s.mu.Unlock()
		time.Sleep(time.Hour)
	}
}

//go:noinline
func (s *Store) add() {
	s.mu.Lock()
	s.items++
	s.mu.Unlock()
}

//go:noinline
func (s *Store) moveTo(other *Store) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pause()
	other.add()
}

//go:noinline
func (s *Store) announce() {
	s.mu.Lock()
	s.changes <- 1
	s.items++
	s.mu.Unlock()
}

//go:noinline
func (s *Store) watch() {
	for {
		pause()
		s.add()
		<-s.changes
	}
}

//go:noinline
func (s *Store) size() int {
	s.index.RLock()
	defer s.index.RUnlock()
	return s.items
}

//go:noinline
func (s *Store) audit() int {
	s.index.RLock()
	defer s.index.RUnlock()
	go s.index.Lock()
	pause()
	return s.size()
}

//go:noinline
func holder(work func()) { work() }

//go:noinline
func decoy(work func()) { work() }

func main() {
	stores := []*Store{{}, {changes: make(chan int)}, {changes: make(chan int)}}
	s := stores[1]
	go decoy(s.countThenSleep)
	go decoy(stores[0].compact)
	pause()
	switch os.Args[1] {
	case "sleeper":
		go holder(s.compact)
	case "leaked":
		go holder(s.mu.Lock)
	case "cycle":
		go holder(func() { s.moveTo(stores[2]) })
		go holder(func() { stores[2].moveTo(s) })
	case "channel":
		go holder(s.announce)
		go s.watch()
		go stores[2].watch()
	case "reader":
		go holder(func() { s.audit() })
	}
	pause()
	pause()
	for i := 0; i < 5; i++ {
		go func() { s.add(); s.size() }()
	}
	fmt.Println("ready")
	time.Sleep(time.Hour)
}
