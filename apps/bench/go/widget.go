package main

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Widget is the benchmark's custom resource, as the typed struct that an operator would declare.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              WidgetSpec   `json:"spec"`
	Status            WidgetStatus `json:"status"`
}

type WidgetSpec struct {
	Owner       string            `json:"owner"`
	Image       string            `json:"image"`
	Replicas    int32             `json:"replicas"`
	Description string            `json:"description,omitempty"`
	Endpoints   []Endpoint        `json:"endpoints,omitempty"`
	Settings    map[string]string `json:"settings,omitempty"`
}

type Endpoint struct {
	Host string `json:"host"`
	Port int32  `json:"port"`
	TLS  bool   `json:"tls"`
}

type WidgetStatus struct {
	Revision   string             `json:"revision,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Widget `json:"items"`
}

func (w *Widget) DeepCopyInto(out *Widget) {
	*out = *w
	w.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Endpoints = slices.Clone(w.Spec.Endpoints)
	out.Spec.Settings = maps.Clone(w.Spec.Settings)
	out.Status.Conditions = slices.Clone(w.Status.Conditions)
}

func (w *Widget) DeepCopyObject() runtime.Object {
	out := new(Widget)
	w.DeepCopyInto(out)
	return out
}

func (l *WidgetList) DeepCopyObject() runtime.Object {
	out := &WidgetList{TypeMeta: l.TypeMeta, Items: make([]Widget, len(l.Items))}
	l.ListMeta.DeepCopyInto(&out.ListMeta)
	for i := range l.Items {
		l.Items[i].DeepCopyInto(&out.Items[i])
	}
	return out
}

func addCustomResources(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: "bench.example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Widget{}, &WidgetList{}, &Site{}, &SiteList{})
	metav1.AddToGroupVersion(scheme, version)
}
