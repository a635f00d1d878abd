package jsonscan

// Members visits the fields of an object, or the items of a list, which have no name. It passes over any other value.
func Members(text []byte, visit func(name, value []byte)) {
	c := Start(text)
	first := c.Peek()
	if first != '{' && first != '[' {
		return
	}
	for c.Step(); !c.AtEnd(); {
		var name []byte
		if first == '{' {
			name = c.Text()
		}
		visit(name, c.Value())
	}
}

// AtEnd reports whether the object or list has no more members.
func (c *Cursor) AtEnd() bool {
	next := c.Peek()
	return next == '}' || next == ']' || next == 0
}

// String returns a value's text, or "" if it is no string.
func String(value []byte) string {
	if c := Start(value); c.Peek() == '"' {
		return string(c.Text())
	}
	return ""
}
