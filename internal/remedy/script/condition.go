package script

import "strings"

// Condition is a question that the script answers when it runs. One about an object uses the last Look, Create or Patch of it.
type Condition struct{ test string }

func test(function string, args ...string) Condition { return Condition{words(function, args...)} }

// Known is an answer that the plan has already.
func Known(answer bool) Condition {
	if answer {
		return always
	}
	return never
}

var always, never = Condition{"true"}, Condition{"false"}

// Given holds if the script was given an option.
func Given(option Option) Condition { return test("given", option.Flag) }

// DryRun holds under --dry-run.
func DryRun() Condition { return test("given", "--dry-run") }

// OtherCluster holds in a cluster that the objects did not come from.
func OtherCluster() Condition { return test("foreign") }

// Kept holds unless the user has deleted the object's file.
func Kept(o *Object) Condition { return test("kept", o.number) }

// AnyKept holds if one of the objects is Kept. Found is then its file.
func AnyKept(objects ...*Object) Condition { return test("any_kept", numbersOf(objects)...) }

// Exists holds for an object that is being deleted too.
func Exists(o *Object) Condition { return test("exists", o.number) }

// Deleting holds if the object has a deletionTimestamp.
func Deleting(o *Object) Condition { return test("deleting", o.number) }

// Alive holds if the object exists and is not being deleted.
func Alive(o *Object) Condition { return All(Exists(o), Not(Deleting(o))) }

// HasUID holds if the object has this UID.
func HasUID(o *Object, uid string) Condition { return All(Exists(o), test("has_uid", o.number, uid)) }

// Managed holds if the object's managedFields name Manager.
func Managed(o *Object) Condition { return test("managed", o.number) }

// Made holds if the script created the object, now or in an earlier run. In a dry run it holds if the script would.
func Made(o *Object) Condition { return test("made", o.number) }

// Shows holds if the purpose's Detail printed this text for the object.
func Shows(o *Object, detail string) Condition { return test("shows", o.number, detail) }

// ShowsUID is Shows for a text that ends in the UID of another object.
func ShowsUID(o *Object, start string, other *Object) Condition {
	return test("shows_uid", o.number, start, other.number)
}

// Noted holds after Note.
func Noted(o *Object, word string) Condition { return test("noted", o.number, word) }

// Marked holds after Mark.
func Marked(o *Object, word string) Condition { return test("marked", o.number, word) }

// Surveyed holds if the last Survey printed a key. See Found.
func Surveyed(key string) Condition { return test("surveyed", key) }

// Holds reads the object again, and holds if it exists and a JSON patch can be applied to it. That is tried on the user's machine.
// A "test" for null passes where the last name of its path is absent.
func (s *Script) Holds(o *Object, tests []Operation) Condition {
	return test("holds", o.number, s.attach("tests", o, Unstructured(tests)))
}

// Not turns a condition around.
func Not(c Condition) Condition {
	if strings.HasPrefix(c.test, "!") {
		return Condition{"! { " + c.test + "; }"}
	}
	return Condition{"! " + c.test}
}

// All asks its conditions in order, until one fails.
func All(conditions ...Condition) Condition { return join(conditions, " && ", always, never) }

// Any asks its conditions in order, until one holds.
func Any(conditions ...Condition) Condition { return join(conditions, " || ", never, always) }

func join(conditions []Condition, operator string, neutral, decisive Condition) Condition {
	var tests []string
	for _, c := range conditions {
		if c == decisive {
			return c
		} else if c != neutral {
			tests = append(tests, c.test)
		}
	}
	switch len(tests) {
	case 0:
		return neutral
	case 1:
		return Condition{tests[0]}
	}
	return Condition{"{ " + strings.Join(tests, operator) + "; }"}
}

// Case is one branch of First.
type Case struct {
	condition Condition
	step      Step
}

// When is a case. It may have no steps.
func When(condition Condition, steps ...Step) Case { return Case{condition, Steps(steps...)} }

// Otherwise is a case that always holds.
func Otherwise(steps ...Step) Case { return When(always, steps...) }

// If runs steps where a condition holds.
func If(condition Condition, steps ...Step) Step { return First(When(condition, steps...)) }

// First runs the first case that holds.
func First(cases ...Case) (step Step) {
	for _, c := range cases {
		switch {
		case c.condition == never:
			continue
		case c.condition == always && step == nil:
			return c.step
		case c.condition == always:
			return Steps(step, Step{"else"}, body(c.step), Step{"fi"})
		case step == nil:
			step = Step{"if " + c.condition.test + "; then"}
		default:
			step = append(step, "elif "+c.condition.test+"; then")
		}
		step = append(step, body(c.step)...)
	}
	if step == nil {
		return nil
	}
	return append(step, "fi")
}

// body is what stands inside a branch or a loop, where sh allows no empty list. Script.Text indents it.
func body(step Step) Step {
	if len(step) == 0 {
		return Step{":"}
	}
	return step
}
