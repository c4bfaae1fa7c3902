package workload

import (
	"context"
	"encoding/json"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// registerNodes applies what changed since the last call. Like a kubelet, it does not put back a Node that someone
// else deleted, so a provider that makes Cluster API delete Nodes is found out.
func (c *cluster) registerNodes(ctx context.Context, nodes []azuresim.Node) error {
	wanted := map[string]bool{}
	for _, node := range nodes {
		wanted[node.Name] = true
		var err error
		switch known, ok := c.nodes[node.Name]; {
		case !ok:
			if _, err = c.client.Create(ctx, nodeObject(node), metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
				err = nil
			}
		case !reflect.DeepEqual(known, node):
			err = client.IgnoreNotFound(c.patchNode(ctx, known, node))
		}
		if err != nil {
			return err
		}
		c.nodes[node.Name] = node
	}
	for name := range c.nodes {
		if wanted[name] {
			continue
		}
		if err := c.client.Delete(ctx, name, metav1.DeleteOptions{}); client.IgnoreNotFound(err) != nil {
			return err
		}
		delete(c.nodes, name)
	}
	return nil
}

func (c *cluster) patchNode(ctx context.Context, from, to azuresim.Node) error {
	before, err := json.Marshal(nodeObject(from))
	if err != nil {
		return err
	}
	after, err := json.Marshal(nodeObject(to))
	if err != nil {
		return err
	}
	patch, err := strategicpatch.CreateTwoWayMergePatch(before, after, corev1.Node{})
	if err != nil {
		return err
	}
	if _, err := c.client.Patch(ctx, to.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return err
	}
	_, err = c.client.PatchStatus(ctx, to.Name, patch)
	return err
}

func nodeObject(node azuresim.Node) *corev1.Node {
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels},
		Spec:       corev1.NodeSpec{ProviderID: node.ProviderID},
		Status: corev1.NodeStatus{
			NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: "v" + node.Version},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"}},
		},
	}
	for _, taint := range node.Taints {
		pair, effect, _ := strings.Cut(taint, ":")
		key, value, _ := strings.Cut(pair, "=")
		object.Spec.Taints = append(object.Spec.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	}
	return object
}
