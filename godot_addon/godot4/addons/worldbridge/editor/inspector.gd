@tool
extends EditorInspectorPlugin
## Lets an agent's input actions, signals, properties and methods be chosen from menus.

const _ChoiceList = preload("choice_list.gd")
const _Member = preload("../agent/member.gd")
const _Nodes = preload("../scene/nodes.gd")

## The kinds of member that each setting takes. 0 stands for input actions.
const _KINDS = {
	"input_actions": 0,
	"observed_properties": _Member.Kind.PROPERTY,
	"reward_sources": _Member.Kind.PROPERTY + _Member.Kind.SIGNAL,
	"start_methods": _Member.Kind.METHOD,
	"end_signals": _Member.Kind.SIGNAL,
}


func _can_handle(object: Object) -> bool:
	return object is Node and _Nodes.is_agent(object)


func _parse_property(
	_object: Object,
	_type: Variant.Type,
	name: String,
	_hint_type: PropertyHint,
	_hint_string: String,
	_usage_flags: int,
	_wide: bool
) -> bool:
	if _KINDS.has(name):
		add_property_editor(name, _ChoiceList.new(_KINDS[name]))
	return _KINDS.has(name)
