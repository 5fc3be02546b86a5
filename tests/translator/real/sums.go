// Goroutines in loops without calls, which the collector can only stop with signals.
package main

import (
	"fmt"
	"runtime"
	"sync"
)

func main() {
	var totals [4]float64
	var group sync.WaitGroup
	for n := range totals {
		group.Add(1)
		go func(n int) {
			defer group.Done()
			total := 0.0
			for i := 0; i < 20000000; i++ {
				total += float64(i+n) * 0.3
			}
			totals[n] = total
		}(n)
	}
	for i := 0; i < 5; i++ {
		runtime.GC()
	}
	group.Wait()
	fmt.Println(totals)
}
