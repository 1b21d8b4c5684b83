package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// operate is the operator of src/contenders/keelson/operate.ts.
func (c contender) operate() {
	passed := c.trackPasses()
	cluster := c.manager.GetClient()
	check(ctrl.NewControllerManagedBy(c.manager).
		For(&Site{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&corev1.ConfigMap{}).
		Owns(&corev1.Service{}).
		Owns(&appsv1.Deployment{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: c.Concurrency}).
		Complete(reconcile.AsReconciler(cluster, siteReconciler{cluster, passed})))
}

type siteReconciler struct {
	client.Client
	passed func(*Site)
}

func (r siteReconciler) Reconcile(ctx context.Context, site *Site) (ctrl.Result, error) {
	err := r.converge(ctx, site)
	if errors.IsConflict(err) || errors.IsAlreadyExists(err) {
		// The cache trails a write of ours. That is not worth a log line.
		return ctrl.Result{RequeueAfter: 100 * time.Millisecond}, nil
	}
	if err == nil {
		r.passed(site)
	}
	return ctrl.Result{}, err
}

// converge reads from the cache, keeps the server's defaults, and writes only on a difference.
func (r siteReconciler) converge(ctx context.Context, site *Site) error {
	labels := map[string]string{"app": site.Name}
	ensure := func(child client.Object, mutate func()) error {
		child.SetNamespace(site.Namespace)
		child.SetName(site.Name)
		_, err := ctrl.CreateOrUpdate(ctx, r.Client, child, func() error {
			child.SetLabels(labels)
			mutate()
			return ctrl.SetControllerReference(site, child, r.Scheme())
		})
		return err
	}

	var config corev1.ConfigMap
	if err := ensure(&config, func() { config.Data = site.Spec.Settings }); err != nil {
		return err
	}

	var service corev1.Service
	if err := ensure(&service, func() {
		service.Spec.Selector = labels
		port := only(&service.Spec.Ports)
		port.Name, port.Port = "http", site.Spec.Port
	}); err != nil {
		return err
	}

	var deployment appsv1.Deployment
	if err := ensure(&deployment, func() {
		deployment.Spec.Replicas = &site.Spec.Replicas
		deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
		deployment.Spec.Template.Labels = labels
		container := only(&deployment.Spec.Template.Spec.Containers)
		container.Name, container.Image = "site", site.Spec.Image
		only(&container.Ports).ContainerPort = site.Spec.Port
		only(&container.EnvFrom).ConfigMapRef = &corev1.ConfigMapEnvSource{
			LocalObjectReference: corev1.LocalObjectReference{Name: site.Name},
		}
	}); err != nil {
		return err
	}

	address := fmt.Sprintf("%s:%d", service.Spec.ClusterIP, site.Spec.Port)
	changed := meta.SetStatusCondition(&site.Status.Conditions, metav1.Condition{
		Type: "Ready", Status: metav1.ConditionTrue, Reason: "Reconciled", ObservedGeneration: site.Generation,
	})
	if !changed && site.Status.Address == address {
		return nil
	}
	site.Status.Address, site.Status.ObservedGeneration = address, site.Generation
	return r.Status().Update(ctx, site)
}

// only returns the one item of a list, which it adds if need be.
func only[T any](list *[]T) *T {
	if len(*list) != 1 {
		*list = make([]T, 1)
	}
	return &(*list)[0]
}

// trackPasses mirrors the function of that name in operate.ts.
func (c contender) trackPasses() func(*Site) {
	const quiet = time.Second
	var lock sync.Mutex
	generations := map[string]int64{}
	timer := time.AfterFunc(quiet, func() {
		lock.Lock()
		defer lock.Unlock()
		if int64(len(generations)) < c.Count {
			return
		}
		stage := "done"
		for _, generation := range generations {
			if generation == 1 {
				stage = "ready"
			}
		}
		tell(stage, report{"cpuMicros": cpuMicros(), "peakBytes": peakBytes()})
	})
	return func(site *Site) {
		lock.Lock()
		defer lock.Unlock()
		generations[site.Name] = site.Generation
		timer.Reset(quiet)
	}
}
