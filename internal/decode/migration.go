package decode

import (
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const migrationKind = "StorageVersionMigration"

// MigrationState is how far a StorageVersionMigration says that it has come.
type MigrationState string

// The states. All but the first are named as their conditions are.
const (
	MigrationPending   MigrationState = "Pending"
	MigrationRunning   MigrationState = "Running"
	MigrationSucceeded MigrationState = "Succeeded"
	MigrationFailed    MigrationState = "Failed"
)

// Migration is a StorageVersionMigration of any version, built in or kube-storage-version-migrator's.
type Migration struct {
	Name, APIVersion string
	// Group and Resource name what it migrates.
	Group, Resource string
	// Created and Ended are in Unix seconds. Ended is 0 if that is not known.
	Created, Ended  int64
	State           MigrationState
	Reason, Message string
}

// ReadMigration reads a value that holds a StorageVersionMigration.
func ReadMigration(v *Value) (Migration, error) {
	object, _, err := v.Object()
	if err != nil {
		return Migration{}, err
	}
	if v.Kind != migrationKind || v.Encoding == Protobuf && !v.kind.builtin {
		return Migration{}, fmt.Errorf("%s %s is no migration that etcdscope knows", v.APIVersion, v.Kind)
	}
	// The layouts differ in protobuf, but in JSON the oldest has every field that matters.
	var stored alphaMigration
	delete(object, "metadata")
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object, &stored) != nil {
		return Migration{}, errors.New("the migration's spec or status has a field of the wrong type")
	}
	migration := Migration{
		Name: string(v.Meta.Name), APIVersion: v.APIVersion, Created: v.Meta.Created,
		Group: stored.Spec.Resource.Group, Resource: stored.Spec.Resource.Resource, State: MigrationPending,
	}
	// Controllers can leave Running true after the end, so later states override.
	for _, state := range []MigrationState{MigrationRunning, MigrationSucceeded, MigrationFailed} {
		for _, condition := range stored.Status.Conditions {
			if condition.Type == string(state) && condition.Status == string(metav1.ConditionTrue) {
				migration.State, migration.Reason, migration.Message = state, condition.Reason, condition.Message
			}
		}
	}
	if migration.State == MigrationSucceeded || migration.State == MigrationFailed {
		migration.Ended = conditionTime(object, string(migration.State))
	}
	return migration, nil
}

// conditionTime takes the field of either layout.
func conditionTime(object map[string]any, conditionType string) int64 {
	status, _ := object["status"].(map[string]any)
	conditions, _ := status["conditions"].([]any)
	for _, item := range conditions {
		condition, _ := item.(map[string]any)
		for _, name := range []string{"lastTransitionTime", "lastUpdateTime"} {
			text, _ := condition[name].(string)
			if at, err := time.Parse(time.RFC3339, text); err == nil && condition["type"] == conditionType {
				return at.Unix()
			}
		}
	}
	return 0
}

// alphaMigration is storagemigration.k8s.io/v1alpha1, which k8s.io/api no longer has.
type alphaMigration struct {
	metav1.ObjectMeta `json:"metadata" protobuf:"bytes,1"`

	Spec struct {
		Resource struct {
			Group    string `json:"group,omitempty" protobuf:"bytes,1"`
			Version  string `json:"version,omitempty" protobuf:"bytes,2"`
			Resource string `json:"resource,omitempty" protobuf:"bytes,3"`
		} `json:"resource" protobuf:"bytes,1"`
		ContinueToken string `json:"continueToken,omitempty" protobuf:"bytes,2"`
	} `json:"spec" protobuf:"bytes,2"`

	Status struct {
		Conditions      []alphaCondition `json:"conditions,omitempty" protobuf:"bytes,1"`
		ResourceVersion string           `json:"resourceVersion,omitempty" protobuf:"bytes,2"`
	} `json:"status" protobuf:"bytes,3"`
}

type alphaCondition struct {
	Type           string      `json:"type" protobuf:"bytes,1"`
	Status         string      `json:"status" protobuf:"bytes,2"`
	LastUpdateTime metav1.Time `json:"lastUpdateTime,omitzero" protobuf:"bytes,3"`
	Reason         string      `json:"reason,omitempty" protobuf:"bytes,4"`
	Message        string      `json:"message,omitempty" protobuf:"bytes,5"`
}

// Unmarshal stands in for the generated code.
func (m *alphaMigration) Unmarshal(message []byte) error {
	spec, status := &m.Spec, &m.Status
	resource := parts(text(&spec.Resource.Group), text(&spec.Resource.Version), text(&spec.Resource.Resource))
	condition := func(message []byte) error {
		var c alphaCondition
		err := parts(text(&c.Type), text(&c.Status), c.LastUpdateTime.Unmarshal, text(&c.Reason), text(&c.Message))(message)
		status.Conditions = append(status.Conditions, c)
		return err
	}
	return parts(m.ObjectMeta.Unmarshal, parts(resource, text(&spec.ContinueToken)), parts(condition, text(&status.ResourceVersion)))(message)
}

// parts returns the reader of a message whose fields, numbered from 1, are strings or messages.
func parts(fields ...func([]byte) error) func([]byte) error {
	return func(message []byte) error {
		c := cursor{rest: message}
		for c.next() {
			if int(c.number) > len(fields) {
				continue
			}
			if c.wireType != bytesField.wireType {
				return fmt.Errorf("wrong wire type for field %d", c.number)
			}
			if err := fields[c.number-1](c.data); err != nil {
				return err
			}
		}
		if c.broken {
			return errMalformed
		}
		return nil
	}
}

func text(target *string) func([]byte) error {
	return func(data []byte) error {
		*target = string(data)
		return nil
	}
}
