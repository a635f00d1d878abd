package cluster

import (
	"regexp"
	"strings"
)

// A migrator copies the API server's refusal into its status. That can quote the object, which may be a Secret.
// So only the wording of Kubernetes itself is public, up to where a value or a webhook's own text may begin.
var publicMessage = regexp.MustCompile(`^(?:` + anyOf(progress) + separator + `)*` +
	`(?:` + subject + separator + `)?(?:` + anyOf(wrappers) + separator + `)*` + anyOf(causes) + `?`)

const (
	separator = `(?:[:;,.] )?`
	quoted    = `"[^"\s]*"`
	// subject names the object, as in: secrets "login" is forbidden.
	subject = `(?:[\w.-]+ ` + quoted + ` (?:is invalid|is forbidden|not found)|Operation cannot be fulfilled on [\w.-]+ ` + quoted + `)`
)

var (
	// progress is what the migrators say themselves.
	progress = []string{
		`(?:The migration is running|[Tt]he migration has (?:failed|succeeded)|Migration completed|Migration [a-z\d.-]+ is running)`,
		` (?:and|but) the stored versions have (?:not )?been updated(?: due to a generation mismatch)?`,
		`\d+(?:/\d+)?(?: objects)? (?:not yet|verified) migrated`,
		`migration encountered unhandled error`, `transient error`, `can not migrate due to`,
	}
	wrappers = []string{
		`Internal error occurred`, `failed calling webhook ` + quoted, `failed to call webhook`,
		`conversion webhook for [\w./-]+, Kind=\w+ failed`,
	}
	// causes end the public part.
	causes = []string{
		`admission webhook ` + quoted + ` denied the request(?: without explanation)?`,
		`ValidatingAdmissionPolicy '[\w.-]+' (?:with binding '[\w.-]+' )?denied request`,
		`\[?[\w.\[\]/-]+: (?:(?:Invalid|Unsupported|Required|Duplicate) value|Forbidden|Too long|Too many|Not found)`,
		`Post ` + quoted + `: .*`, // the call had no answer
		`failed to (?:create (?:typed (?:patch|live) object|manager for existing fields)|convert (?:new|live) object|decode|prune fields)`,
		`resource does not exist in (?:discovery|GC)`, `unable to obtain GVR from discovery`,
		`resource ` + quoted + ` does not support [\w ,]+`, `resource is not migratable`,
		`unable to create new content in namespace [\w-]+ because it is being terminated`,
		`User ` + quoted + ` cannot \w+ resource ` + quoted, `exceeded quota`, `the object has been modified`,
		`the server could not find the requested resource`, `the server is currently unable to handle the request`,
		`etcdserver: [a-z ]+`, `context (?:deadline exceeded|canceled)`,
	}
)

func anyOf(expressions []string) string { return `(?:` + strings.Join(expressions, `|`) + `)` }

// SplitMigrationMessage cuts the message of a migration's condition where it may begin to quote a hidden value.
func SplitMigrationMessage(message string) (public, private string) {
	end := len(publicMessage.FindString(message))
	if strings.Trim(message[end:], " .") == "" {
		return message, ""
	}
	return strings.TrimRight(message[:end], ":;,. "), message[end:]
}
