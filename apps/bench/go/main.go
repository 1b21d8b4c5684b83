// The controller-runtime contender. It takes a job as JSON in its argument, and reports in JSON lines.
package main

import (
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

func main() {
	var given job
	check(json.Unmarshal([]byte(os.Args[1]), &given))
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	go func() {
		must(io.Copy(io.Discard, os.Stdin))
		os.Exit(0)
	}()

	ctx := ctrl.SetupSignalHandler()
	c := contender{job: given, ctx: ctx, manager: newManager(given)}
	if given.Kind != "" {
		check(c.manager.GetFieldIndexer().IndexField(ctx, c.newObject(), indexName, indexValues))
	}
	map[string]func(){"sync": c.sync, "watch": c.watch, "reconcile": c.reconcile, "lead": c.lead, "operate": c.operate}[given.Work]()
	check(c.manager.Start(ctx))
}

func newManager(given job) ctrl.Manager {
	// What rest.InClusterConfig builds, under another root. Protobuf for Pods is controller-runtime's own default.
	account := filepath.Join(os.Getenv("BENCH_POD_ROOT"), "/var/run/secrets/kubernetes.io/serviceaccount")
	config := &rest.Config{
		Host:            "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")),
		BearerTokenFile: filepath.Join(account, "token"),
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(account, "ca.crt")},
		QPS:             -1,
	}
	scheme := runtime.NewScheme()
	check(corev1.AddToScheme(scheme))
	check(appsv1.AddToScheme(scheme))
	addCustomResources(scheme)
	caching := cache.Options{DefaultTransform: cache.TransformStripManagedFields()}
	if given.Namespace != "" {
		caching.DefaultNamespaces = map[string]cache.Config{given.Namespace: {}}
	}
	return must(ctrl.NewManager(config, ctrl.Options{
		Scheme:                        scheme,
		Cache:                         caching,
		Metrics:                       metrics.Options{BindAddress: "127.0.0.1:0"},
		LeaderElection:                given.Work == "lead",
		LeaderElectionID:              given.Name,
		LeaderElectionNamespace:       "default",
		LeaderElectionReleaseOnCancel: true,
	}))
}
