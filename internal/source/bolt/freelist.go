package bolt

import (
	"fmt"
	"math"
)

// checkFreeList returns what is wrong with the list of free pages, or "". Call it once every tree
// is walked. etcd stores no list by default, and builds one from the trees when it starts.
func (ps *pages) checkFreeList(id pageID) string {
	ids, ok := ps.freeList(id)
	if !ok {
		return "its page cannot be read"
	}
	free := make([]bool, ps.end)
	for rest := ids; len(rest) > 0; rest = rest[pageIDSize:] {
		switch id := load[pageID](rest); {
		case id >= ps.end:
			return fmt.Sprintf("it names page %d, which does not exist", id)
		case id < firstDataPage || ps.uses[id] != unused:
			return fmt.Sprintf("it names page %d, which is in use, so etcd would write over it", id)
		case free[id]:
			return fmt.Sprintf("it names page %d twice, so etcd would use it twice", id)
		default:
			free[id] = true
		}
	}
	if neither := int(ps.end) - ps.used - len(ids)/pageIDSize; neither > 0 && !ps.lost {
		return fmt.Sprintf("it leaves out pages that nothing links to (%d)", neither)
	}
	return ""
}

// freeList claims the list's page, and returns its ids.
func (ps *pages) freeList(id pageID) (ids []byte, ok bool) {
	data := ps.peek(id)
	if data == nil || load[pageHeader](data).flags != freeListPage {
		return nil, false
	}
	ps.claim(id, data)
	ids, count := data[pageHeaderSize:], pageID(load[pageHeader](data).count)
	// A count that is too large for the header takes the place of the first id.
	if count == math.MaxUint16 {
		ids, count = ids[pageIDSize:], load[pageID](ids)
	}
	if count > pageID(len(ids)/pageIDSize) {
		return nil, false
	}
	return ids[:int(count)*pageIDSize], true
}
