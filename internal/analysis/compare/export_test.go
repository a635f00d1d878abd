package compare

var HistoryMemory = &historyMemory
