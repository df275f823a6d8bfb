extends RefCounted
## A property that pays its change. A game that ends may put it back to where it started, as with
## `score = 0`, so the pay for such a jump is withheld until the game is seen to go on.

const _Compat = preload("../engine.gd")
const _Member = preload("member.gd")
const _Nodes = preload("../scene/nodes.gd")

var member: _Member
var withheld := 0.0
## The physics tick in which it was last put back.
var put_back_tick := -1

var _weight := 0.0
var _last := 0.0
## The values that the game may put it back to.
var _start := 0.0
var _first := INF
var _last_change := 0.0
var _change_tick := -1


func _init(named: _Member, weight: float) -> void:
	member = named
	_weight = weight


func begin() -> void:
	_last = _number(0.0)
	_start = _last
	_last_change = 0.0
	withheld = 0.0


## [param first_values] keeps the very first value of each property that is outside the scene. An
## episode that is cut short leaves such a property where it was, but the game puts it back there.
func remember_first(first_values: Dictionary) -> void:
	var node: Variant = member.node
	var scene: Variant = node.get_tree().current_scene if _Nodes.is_in_tree(node) else null
	if scene != null and scene != node and not scene.is_ancestor_of(node):
		_first = first_values.get(member.text, _start)
		first_values[member.text] = _first


## What is to be paid since the last call.
func follow() -> float:
	var value := _number(_last)
	if value == _last:
		return 0.0
	var change := value - _last
	var tick := Engine.get_physics_frames()
	# A score that rises in every tick may already have risen again.
	var slack: float = abs(_last_change) * 1.001 if tick - _change_tick <= 1 else 0.0
	if abs(change) <= 2 * slack:
		slack = 0.0
	_last = value
	if abs(value - _start) <= slack or abs(value - _first) <= slack:
		put_back_tick = tick
		withheld += _weight * change
		return 0.0
	_last_change = change
	_change_tick = tick
	return _weight * change + (take_withheld() if tick > put_back_tick + 1 else 0.0)


func take_withheld() -> float:
	var amount := withheld
	withheld = 0.0
	return amount


func _number(absent: float) -> float:
	var value: Variant = member.value()
	if value is float or value is int or value is bool:
		return float(value)
	if value != null:
		var text := "worldbridge: '%s' pays a reward, so it must be a number, not a %s."
		push_error(text % [member.text, _Compat.type_name(value)])
	return absent
