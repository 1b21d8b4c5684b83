package main

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type contender struct {
	job
	ctx     context.Context
	manager ctrl.Manager
}

// onEveryReplica runs once the manager's cache has synced.
type onEveryReplica func()

func (run onEveryReplica) Start(context.Context) error { run(); return nil }
func (onEveryReplica) NeedLeaderElection() bool        { return false }

func (c contender) whenSynced(run func()) { check(c.manager.Add(onEveryReplica(run))) }

func (c contender) onUpdate(handle func(client.Object)) {
	must(must(c.manager.GetCache().GetInformer(c.ctx, c.newObject())).AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		UpdateFunc: func(_, object any) { handle(object.(client.Object)) },
	}))
}

func (c contender) control(run reconcile.Func) {
	warmUp := true
	check(ctrl.NewControllerManagedBy(c.manager).
		For(&Widget{}).
		WithEventFilter(predicate.GenerationChangedPredicate{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: c.Concurrency, EnableWarmup: &warmUp}).
		Complete(run))
}

func (c contender) sync() {
	c.whenSynced(func() {
		done := report{"cpuMicros": cpuMicros(), "peakBytes": peakBytes()}
		if c.Reads > 0 {
			c.read() // Warm-up, as the others have.
			done["readMicros"] = c.read()
		}
		done["digest"] = c.digest()
		tell("done", done)
	})
}

func (c contender) read() float64 {
	var keys []client.ObjectKey
	for _, object := range c.list() {
		keys = append(keys, client.ObjectKeyFromObject(object))
	}
	reader, began := c.manager.GetClient(), time.Now()
	for i := range c.Reads {
		check(reader.Get(c.ctx, keys[i*7919%len(keys)], c.newObject()))
	}
	return float64(time.Since(began).Microseconds()) / float64(c.Reads)
}

func (c contender) watch() {
	var seen, began int64
	c.onUpdate(func(object client.Object) {
		if seen++; seen == 1 {
			began = cpuMicros()
		}
		if object.GetResourceVersion() == c.LastVersion {
			spent := cpuMicros() - began
			tell("done", report{"cpuMicros": spent, "seen": seen, "digest": c.digest()})
		}
	})
	c.whenSynced(func() { tell("ready", report{}) })
}

func (c contender) reconcile() {
	var written, began int64
	c.onUpdate(func(object client.Object) {
		if object.(*Widget).Status.Revision != c.Name {
			return
		}
		if written++; written == c.WarmUp {
			began = cpuMicros()
		}
		if written == c.Count {
			spent := cpuMicros() - began
			tell("done", report{"cpuMicros": spent, "digest": c.digest()})
		}
	})
	cluster := c.manager.GetClient()
	c.control(func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
		var widget Widget
		if err := cluster.Get(ctx, request.NamespacedName, &widget); err != nil || widget.Status.Revision == c.Name {
			return ctrl.Result{}, err
		}
		widget.Status.Revision = c.Name
		meta.SetStatusCondition(&widget.Status.Conditions, metav1.Condition{
			Type: "Ready", Status: metav1.ConditionTrue, Reason: "Reconciled", Message: c.Name, ObservedGeneration: widget.Generation,
		})
		// An update spares the client the diff that a merge patch would need.
		return ctrl.Result{}, cluster.Status().Update(ctx, &widget)
	})
}

func (c contender) lead() {
	var first sync.Once
	var passes atomic.Int64
	c.control(func(context.Context, ctrl.Request) (ctrl.Result, error) {
		first.Do(func() { tell("reconciling", report{"atMs": time.Now().UnixMilli()}) })
		if passes.Add(1) == c.Count {
			tell("done", report{"digest": c.digest()})
		}
		return ctrl.Result{}, nil
	})
	c.whenSynced(func() { tell("ready", report{}) })
}
