package remedy

// Room is how many more bytes etcd takes before its quota. The zero value knows of no limit.
type Room struct {
	Known bool
	Bytes int64
}

// makeRoom warns, once in a plan, where its rewrites could together fill etcd.
// Each keeps the old copy of an object until the next compaction.
func (p *Plan) makeRoom(w Write) {
	if p.rewritten += w.Bytes; w.Room.Known && p.rewritten > w.Room.Bytes {
		p.MakeRoom()
	}
}

// MakeRoom adds the step that comes before a rewrite which may fill etcd.
func (p *Plan) MakeRoom() {
	p.Run(p.Cluster.Flags.Etcdscope("du"), "Make room in etcd first, or raise its quota. A rewrite stores a second copy of each object until the next compaction, "+
		"and that may pass the quota. etcd then refuses every write in the cluster. If the quota is not the default, give it with --quota.")
}
