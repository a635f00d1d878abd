package registry

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	crdtable "k8s.io/apiextensions-apiserver/pkg/registry/customresourcedefinition/tableconvertor"
	metatable "k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration"
	"k8s.io/kubernetes/pkg/printers"
	"k8s.io/kubernetes/pkg/printers/internalversion"
	printerstorage "k8s.io/kubernetes/pkg/printers/storage"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/object"
)

var printer = sync.OnceValue(func() rest.TableConvertor {
	return printerstorage.TableConvertor{TableGenerator: printers.NewTableGenerator().With(internalversion.AddHandlers, addAPIService)}
})

func (t *Table) useBuiltin(apiVersion, kind string) {
	convertor, showsAges := printer(), true
	switch kind {
	case "CustomResourceDefinition":
		convertor, showsAges = crdtable.New(), false
	case "ClusterRole", "CSIStorageCapacity", "LimitRange", "Role":
		convertor, showsAges = rest.NewDefaultTableConvertor(kubeschema.GroupResource{}), false
	}
	if t.Columns = columnsOf(convertor, kubeschema.FromAPIVersionAndKind(apiVersion, kind+"List")); t.Columns == nil {
		t.useColumns(nil)
		return
	}
	t.row = func(served object.Item) (metav1.TableRow, error) {
		internal, err := builtin.Scheme().ConvertToVersion(served, runtime.InternalGroupVersioner)
		if err != nil {
			return metav1.TableRow{}, err
		}
		if showsAges {
			moveTimes(internal, time.Since(t.now))
		}
		row, err := convert(convertor, internal.(object.Item))
		for i, cell := range row.Cells {
			// A status can be a little newer than the store's clock.
			if text, ok := cell.(string); ok && (strings.HasPrefix(text, "<invalid>") || strings.HasSuffix(text, "<invalid> ago)")) {
				row.Cells[i] = strings.Replace(text, "<invalid>", "0s", 1)
			}
		}
		return row, err
	}
}

// columnsOf prints an empty list. It returns nil for a kind that has no printer.
func columnsOf(convertor rest.TableConvertor, list kubeschema.GroupVersionKind) []metav1.TableColumnDefinition {
	list.Version = runtime.APIVersionInternal
	empty, err := builtin.Scheme().New(list)
	if err != nil {
		return nil
	}
	table, err := convertor.ConvertToTable(context.Background(), empty, nil)
	if err != nil {
		return nil
	}
	return table.ColumnDefinitions
}

// moveTimes is needed because upstream's printers ask this machine's clock, and take no other.
func moveTimes(internal runtime.Object, by time.Duration) {
	builtin.Each(internal, func(t *time.Time) {
		if !t.IsZero() {
			*t = t.Add(by)
		}
	})
}

// addAPIService adds the table of kube-aggregator, whose own printer is part of its storage.
func addAPIService(handler printers.PrintHandler) {
	columns := []metav1.TableColumnDefinition{
		{Name: "Name", Type: "string", Format: "name", Description: metadataDoc("name")},
		{Name: "Service", Type: "string", Description: "The Service that answers for this API, or Local."},
		{Name: "Available", Type: "string", Description: "The status of the Available condition."},
		{Name: "Age", Type: "string", Description: metadataDoc("creationTimestamp")},
	}
	// It fails only for a function of the wrong shape.
	_ = handler.TableHandler(columns, printAPIService)
	_ = handler.TableHandler(columns, func(*apiregistration.APIServiceList, printers.GenerateOptions) ([]metav1.TableRow, error) {
		return nil, nil
	})
}

func printAPIService(s *apiregistration.APIService, _ printers.GenerateOptions) ([]metav1.TableRow, error) {
	service, available := "Local", string(apiregistration.ConditionUnknown)
	if s.Spec.Service != nil {
		service = s.Spec.Service.Namespace + "/" + s.Spec.Service.Name
	}
	if condition := apiregistration.GetAPIServiceConditionByType(s, apiregistration.Available); condition != nil {
		if available = string(condition.Status); condition.Status != apiregistration.ConditionTrue && condition.Reason != "" {
			available = fmt.Sprintf("%s (%s)", available, condition.Reason)
		}
	}
	return []metav1.TableRow{{Cells: []any{s.Name, service, available, metatable.ConvertToHumanReadableDateType(s.CreationTimestamp)}}}, nil
}
