// Grows, moves, scans and unwinds its stacks, each of which reads the return addresses on them.
package main

import (
	"fmt"
	"runtime"
)

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		runtime.GC()
		return 0
	}
	return descend(depth-1) + 1
}

func main() {
	defer func() { fmt.Println("recovered:", recover()) }()
	results := make(chan int)
	for i := 0; i < 8; i++ {
		go func() { results <- descend(10000) }()
	}
	sum := 0
	for i := 0; i < 8; i++ {
		sum += <-results
	}
	panic(sum)
}
