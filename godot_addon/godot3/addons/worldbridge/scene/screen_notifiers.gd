extends Node
## Godot 3 works out its VisibilityNotifiers and enablers with no renderer, so this does nothing.

var needs_renderer := false


func set_active(_active: bool) -> void:
	pass
