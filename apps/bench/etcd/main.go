// The etcd that the benchmark runs on. Streaming lists need a newer one than the tests are sure to have.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() { etcdmain.Main(os.Args) }
