// SPDX-License-Identifier: GPL-2.0

// Goroutines whose stacks grow and move while they take a pthread mutex through cgo.
package main

// #include <pthread.h>
// static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
// static int total;
// static void add(void) { pthread_mutex_lock(&lock); total++; pthread_mutex_unlock(&lock); }
// static int sum(void) { return total; }
import "C"

import (
	"fmt"
	"sync"
)

func descend(depth int) {
	C.add()
	if depth > 1 {
		descend(depth - 1)
	}
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < 8; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			descend(1000)
		}()
	}
	group.Wait()
	fmt.Println(C.sum())
}
