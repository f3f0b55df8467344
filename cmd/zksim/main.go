// Zksim simulates ZooKeeper, and checks lock recipes against it.
package main

import "github.com/zksim/zksim/cmd"

func main() { cmd.Main() }
