package schema

// EffectOf returns how a served object differs from the stored one.
func EffectOf(stored, served map[string]any) (Effect, error) { return effectOf(stored, served) }
