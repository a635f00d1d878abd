#!/bin/sh
# Written by etcdscope. Read summary.txt first. The plan is at the end of this file.
# Above it are the words that plans are made of. An object is a number: that of its line in objects/list.
set -euf

nl='
'
manager=kubectl-etcdscope
dry='' context='' given=' ' foreign='' cluster='' step=start created='' skipped='' survey='' found=''

# start USAGE OPTIONS ARGUMENT...
start() {
	usage=$1 options=" $2 --other-cluster --dry-run "
	shift 2
	while [ $# -gt 0 ]; do
		case $1 in
		--context=?*) context=${1#*=} ;;
		--context)
			[ -n "${2-}" ] || refuse
			context=$2
			shift
			;;
		-h | --help) cat "$dir/$usage" && exit ;;
		*' '*) refuse ;;
		*) case $options in *" $1 "*) given="$given$1 " ;; *) refuse ;; esac ;;
		esac
		shift
	done
	! given --dry-run || dry=1
	# What this run has seen of each object. What must outlive it is in state/.
	seen=$(mktemp -d)
	trap 'rm -rf "$seen"' EXIT
	trap 'exit 1' HUP INT TERM
	number=0
	while IFS= read -r row; do
		number=$((number + 1))
		say "$row" >"$seen/$number.row"
	done <"$dir/objects/list"
}

refuse() {
	cat "$dir/$usage" >&2
	exit 1
}

dir=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
# kubectl reads its list of files as CSV, which doubles a quote.
csv_dir='' rest=$dir
while [ "${rest#*\"}" != "$rest" ]; do
	csv_dir=$csv_dir${rest%%\"*}'""' rest=${rest#*\"}
done
csv_dir=$csv_dir$rest

say() { printf '%s\n' "$*"; }

# warn says what is not as it should be. The last lines repeat it, and the exit status is then 3.
warn() {
	say "WARNING: $*"
	say "  $*" >>"$seen/warnings"
}

stop() {
	printf 'apply.sh: stopped in step "%s": %s\n' "$step" "$*" >&2
	exit 1
}

begin() {
	step=$1
	say "== $step"
}

finish() {
	counts=${created:+": $created ${dry:+to }create"}
	if [ -n "$dry" ]; then
		say "dry run$counts${skipped:+, $skipped skipped}. Nothing was changed"
	else
		say "finished${counts:+${counts}d, $skipped skipped}"
	fi
	[ -e "$seen/warnings" ] || return 0
	say "INCOMPLETE (exit status 3): $1:"
	cat "$seen/warnings"
	exit 3
}

k() { kubectl ${context:+"--context=$context"} "$@"; }

# check_cluster UID compares the UID of the namespace kube-system, which no two clusters share.
check_cluster() {
	begin "check the cluster"
	command -v kubectl >/dev/null || stop "kubectl is not installed"
	# The context is fixed now, so that a change in another terminal does not move the later steps.
	[ -n "$context" ] || context=$(kubectl config current-context 2>/dev/null) || context=
	say "context: ${context:-none}"
	cluster=$(k get namespace kube-system --ignore-not-found -o 'jsonpath={.metadata.uid}') ||
		stop "kubectl cannot read the namespace kube-system"
	[ -n "$1" ] && [ "$cluster" = "$1" ] || foreign=1
	if [ -n "$foreign" ] && ! given --other-cluster; then
		[ -n "$1" ] || stop "the source does not say which cluster it is from. Nothing was changed. Check the context, and add --other-cluster"
		stop "this is not the cluster that the objects came from. Nothing was changed. Choose another with --context, or add --other-cluster"
	fi
	[ -n "$dry" ] || (umask 077 && mkdir -p "$dir/state") || stop "the folder must be writable, to keep track of what is done"
}

# load NUMBER sets what the plan says of an object, and what was last seen of it.
load() {
	IFS='|' read -r file crd trait id <"$seen/$1.row"
	uid='' deleting='' managed='' detail=''
	[ ! -s "$seen/$1" ] || IFS='|' read -r uid deleting managed detail <"$seen/$1"
}

# Conditions.
given() { case $given in *" $1 "*) ;; *) false ;; esac; }
foreign() { [ -n "$foreign" ]; }
kept() { load "$1" && [ -f "$dir/$file" ]; }
exists() { [ -s "$seen/$1" ]; }
deleting() { load "$1" && [ -n "$deleting" ]; }
has_uid() { load "$1" && [ "$uid" = "$2" ]; }
managed() { load "$1" && [ -n "${managed#none}" ]; }
shows() { load "$1" && [ "$detail" = "$2" ]; }
shows_uid() { load "$3" && shows "$1" "$2$uid"; }
noted() { [ -e "$seen/$1.$2" ]; }
marked() { load "$1" && [ -e "$dir/state/$uid.$2" ]; }

any_kept() {
	for number; do
		! kept "$number" || { found=$file && return; }
	done
	return 1
}

# made NUMBER: this script created the object, now or in an earlier run. In a dry run, it would.
made() {
	load "$1"
	if [ -n "$uid" ]; then [ -e "$dir/state/$uid" ]; else [ -n "$dry" ] && [ -f "$dir/$file" ]; fi
}

# holds NUMBER TESTS: the object, as it is now, passes a JSON patch. kubectl tries that on this machine.
holds() {
	now=$(on "$1" get --ignore-not-found --show-managed-fields -o json) || stop "kubectl cannot read the object; its error is above"
	[ -n "$now" ] && say "$now" | kubectl patch --local -f - --type=json "--patch-file=$dir/$2" -o name >/dev/null 2>&1
}

# survey ARGUMENT... keeps the lines "KEY VALUE" that kubectl prints. surveyed KEY puts its value in $found.
survey() { survey=$nl$(k "$@") || stop "kubectl cannot read the cluster; its error is above"; }
# shellcheck disable=SC2034 # the plan reads it
surveyed() {
	case $survey in *"$nl$1 "*) ;; *) return 1 ;; esac
	found=$(say "$survey" | while read -r key value; do [ "$key" != "$1" ] || say "$value"; done)
}

note() { : >"$seen/$1.$2"; }
mark() { [ -n "$dry" ] || { load "$1" && : >"$dir/state/$uid.$2"; }; }
unmark() { [ -n "$dry" ] || { load "$1" && rm -f "$dir/state/$uid.$2"; }; }

# alter NUMBER PATCH has kubectl get a copy of the manifest with a merge patch applied, which it makes on this machine.
alter() {
	[ -z "$dry" ] || return 0
	on "$1" patch --local --type=merge "--patch=$2" -o json >"$dir/state/$1.json" || stop "kubectl cannot read a manifest; its error is above"
	note "$1" altered
}

# on NUMBERS ARGUMENT... runs kubectl on the manifests of these objects.
on() (
	files=
	for each in $1; do
		load "$each"
		if noted "$each" altered; then given_file=state/$each.json; else given_file=$file; fi
		files="$files,\"$csv_dir/$given_file\""
	done
	shift
	k "$@" "--filename=${files#,}"
)

# ask NUMBERS ARGUMENT... is on, and keeps what kubectl answers: ID|UID|DELETING|MANAGED|DETAIL for each object.
ask() (
	status=0 numbers=$1
	answer=$(on "$@" -o "go-template-file=$dir/objects/template") || status=$?
	set --
	for each in $numbers; do
		load "$each"
		set -- "$@" "$each|$id"
		[ ! -e "$seen/$each" ] || : >"$seen/$each"
	done
	say "$answer" | while IFS= read -r line; do
		its_id=${line%%|*}
		for each; do
			case $each in *"|$its_id") say "${line#*|}" >"$seen/${each%%|*}" ;; esac
		done
	done
	exit "$status"
)

# look NUMBER... asks the cluster for these objects, in one call. None exists whose CRD is missing.
look() {
	asked=
	for number; do
		kept "$number" || continue
		[ -z "$crd" ] || exists "$crd" || ! kept "$crd" || continue
		asked="$asked $number"
	done
	# A wait looks every second, and would repeat each warning of the API server.
	[ -z "$asked" ] || patiently ask "$asked" get --ignore-not-found 2>"$seen/refusal" ||
		{ cat "$seen/refusal" >&2 && stop "kubectl cannot read the objects; its error is above"; }
}

# For a moment after a CRD is created, kubectl does not know its kind, and gives up waiting for it.
patiently() { "$@" || { sleep 1 && "$@"; } || { sleep 3 && "$@"; }; }

# establish CRD... waits until the API server serves them.
establish() {
	waiting=
	for number; do
		! exists "$number" || waiting="$waiting $number"
	done
	[ -n "$dry" ] || [ -z "$waiting" ] || patiently on "$waiting" wait --for=condition=Established --timeout=60s >/dev/null ||
		stop "the CRDs are not established"
}

# create NUMBER... creates the objects that do not exist, in one call.
create() {
	look "$@"
	new='' refused='' created=${created:-0} skipped=${skipped:-0}
	for number; do
		if noted "$number" omitted; then
			continue
		elif ! kept "$number"; then
			warn "left out, its manifest is deleted: $id"
		elif [ -n "$deleting" ]; then
			stop "$id is still being deleted. Run this again when it is gone"
		elif [ -n "$uid" ]; then
			settle "$number"
		elif [ -e "$dir/state/$number.ran.$cluster" ]; then
			skip "it has run and is gone: $id. To run it again, delete state/$number.ran.$cluster"
		elif [ -n "$dry" ]; then
			say "would create: $id"
			created=$((created + 1))
		else
			new="$new $number"
			say sent >"$dir/state/$number.sent"
		fi
	done
	# A failure is judged below: a controller may have been quicker.
	[ -z "$new" ] || ask "$new" create "--field-manager=$manager" --validate=warn || :
	for number in $new; do
		load "$number"
		if [ -n "$uid" ]; then count_created "$number"; else refused="$refused $number"; fi
	done
	# shellcheck disable=SC2086 # numbers
	look $refused
	for number in $refused; do
		load "$number"
		[ -n "$uid" ] || stop "cannot create $id. Mend the cause above, or $file, and run this again"
		settle "$number"
	done
}

count_created() {
	: >"$dir/state/$uid"
	: >"$dir/state/$1.sent"
	[ "$trait" != once ] || : >"$dir/state/$1.ran.$cluster"
	say "created: $id"
	created=$((created + 1))
}

skip() {
	say "skipped, $1"
	skipped=$((skipped + 1))
}

# settle NUMBER takes an object that exists. It is ours if we sent it, and were cut off before the answer.
# One with only a name has no manager to tell by, which is enough unless a controller makes it too.
settle() {
	[ "$trait" != raced ] || managed=${managed#none}
	if [ -z "$dry" ] && [ -n "$managed" ] && [ -s "$dir/state/$1.sent" ]; then count_created "$1"; else skip "it exists: $id"; fi
}

# change WHAT COMMAND... is the way of every write but create. A dry run only names it.
change() {
	what=$1
	shift
	if [ -n "$dry" ]; then
		say "would $what"
	else
		"$@" || stop "cannot $what. Mend the cause above, and run this again"
		say "done, $what"
	fi
}

# in_context, in a subshell, makes a printed command reach this script's cluster.
# shellcheck disable=SC2317,SC2329 # the plan calls it
in_context() { kubectl() { command kubectl ${context:+"--context=$context"} "$@"; }; }

# patch_each WHAT JOB READER sends the patches that etcdscope makes of what READER prints. Each batch is four lines.
# A patch is refused if its object has changed meanwhile, so there are a few rounds.
patch_each() {
	for round in 1 2 3 4; do
		[ "$round" = 1 ] || { say "trying again to $1" && sleep "$round"; }
		status=0 again='' total=0
		(in_context && "$3" && say '"end"') | etcdscope patches "$dir/$2" >"$seen/batches" || status=$?
		[ "$status" != 3 ] || return 1
		[ "$status" = 0 ] || continue
		while read -r count && IFS= read -r writer && read -r patch && read -r objects; do
			total=$((total + count))
			say "$patch" >"$seen/patch"
			[ -n "$dry" ] || { [ -n "$objects" ] && say "$objects" |
				k patch -f - --type=json "--field-manager=$writer" "--patch-file=$seen/patch" >/dev/null; } || again=1
		done <"$seen/batches"
		[ -z "$again" ] || continue
		if [ "$total" = 0 ]; then :; elif [ -n "$dry" ]; then say "would $1: $total"; else say "done, $1: $total"; fi
		return 0
	done
	return 1
}

# link NUMBER OWNER FIELDS... sets ownerReferences, with the UIDs that the owners have now. One to an owner
# that is missing would make the garbage collector delete the object.
link() {
	dependent=$1 references=
	shift
	while [ $# -gt 0 ]; do
		load "$1"
		[ -z "$uid" ] || [ -n "$deleting" ] || references="$references,{\"uid\":\"$uid\",$2}"
		shift 2
	done
	load "$dependent"
	ask "$dependent" patch --type=merge "--patch={\"metadata\":{\"uid\":\"$uid\",\"ownerReferences\":[${references#,}]}}"
}

# amend NUMBER WHAT MANAGER CHANGES patches an object for as long as etcdscope, which is shown it as it is now, has a patch.
# That answers with the patch or an empty line, and then a line for each thing that it leaves.
amend() {
	command -v etcdscope >/dev/null || stop "etcdscope is not on the PATH"
	now='' tried='' outcome="skipped, nothing to $2"
	for round in 1 2 3 4 5 6 7 8 9 last; do
		[ -n "$now" ] || now=$(on "$1" get --show-managed-fields -o json) || stop "kubectl cannot read the object; its error is above"
		answer=$(say "$now" | etcdscope recover --undo-step -- "$dir/$4") || stop "etcdscope cannot read $4"
		say "${answer%%"$nl"*}" >"$seen/patch"
		case $answer in '' | "$nl"*) break ;; esac
		[ -z "$dry" ] || { outcome="would $2" && break; }
		# A patch fails if someone else has written meanwhile. If nobody has, it was refused or had no effect.
		if [ "$now" = "$tried" ] || [ "$round" = last ]; then
			cat "$seen/refusal" >&2
			warn "cannot $2. The API server does not take it, or the object keeps changing"
			note "$1" left
			return
		fi
		tried=$now outcome="done, $2"
		now=$(on "$1" patch --type=json "--patch-file=$seen/patch" "--field-manager=$3" --show-managed-fields -o json 2>"$seen/refusal") || now=
	done
	say "$outcome"
	load "$1"
	say "$answer" | while IFS= read -r line; do
		case $line in '' | '['*) ;; *) warn "left as it is: $id: $line" && note "$1" left ;; esac
	done
}
