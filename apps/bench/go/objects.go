package main

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const indexName = "bench"

func indexValues(object client.Object) []string {
	if pod, ok := object.(*corev1.Pod); ok {
		return []string{pod.Spec.NodeName}
	}
	return []string{object.(*Widget).Spec.Owner}
}

func (c contender) newObject() client.Object {
	if c.Kind == "pods" {
		return &corev1.Pod{}
	}
	return &Widget{}
}

func (c contender) list(options ...client.ListOption) (objects []client.Object) {
	var list client.ObjectList = &WidgetList{}
	if c.Kind == "pods" {
		list = &corev1.PodList{}
	}
	check(c.manager.GetCache().List(c.ctx, list, append(options, client.UnsafeDisableDeepCopy)...))
	for _, item := range must(meta.ExtractList(list)) {
		objects = append(objects, item.(client.Object))
	}
	return objects
}

// digest mirrors src/contenders/digest.ts, and reads every object through the index.
func (c contender) digest() string {
	values := map[string]bool{}
	for _, object := range c.list() {
		values[indexValues(object)[0]] = true
	}
	var lines []string
	for value := range values {
		for _, o := range c.list(client.MatchingFields{indexName: value}) {
			lines = append(lines, fmt.Sprintf("%s/%s %s %s", o.GetNamespace(), o.GetName(), o.GetResourceVersion(), value))
		}
	}
	slices.Sort(lines)
	return fmt.Sprintf("%d objects, sha256 %x", len(lines), sha256.Sum256([]byte(strings.Join(lines, "\n"))))
}
