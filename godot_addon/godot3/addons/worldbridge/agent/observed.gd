extends Reference
## The observation that an agent's inspector sets up: its sensors, and then its properties.

const _Compat = preload("../engine.gd")
const _Member = preload("member.gd")
const _Nodes = preload("../scene/nodes.gd")
const _Samples = preload("../scene/samples.gd")

## What is wrong with the agent's settings.
var problems := []

var _sensors := []
var _properties := []
## What each sensor and property gave last, which stands once the game has freed it.
var _last := {}


func _init(agent: Node) -> void:
	for path in agent.observed_sensors:
		var sensor := agent.get_node_or_null(path)
		if sensor != null and sensor.has_method("read"):
			_sensors.append(sensor)
		else:
			var text := "'%s', in %s's observed_sensors, is not a sensor. Choose a node that has read()."
			problems.append(text % [path, agent.name])
	if agent.observed_sensors.empty():
		_sensors = _Nodes.sensors(agent)
	for named in agent.observed_properties:
		var member := _Member.new(agent, named, _Member.Kind.PROPERTY)
		_properties.append(member)
		if member.problem != "":
			problems.append(member.explain(agent, "observed_properties"))


func is_blank() -> bool:
	return _sensors.empty() and _properties.empty()


func get_data(_request: Array, _storage):
	return read()


## An array of floats or, with cameras, a Dictionary of their pictures and those "numbers".
func read():
	var floats := PoolRealArray()
	var pictures := {}
	for index in _sensors.size():
		var sensor = _sensors[index]
		if _Nodes.is_in_tree(sensor):
			_last[index] = [sensor.name, sensor.read()]
		var reading: Array = _last.get(index, ["", null])
		if reading[1] is Image:
			pictures[str(reading[0])] = reading[1]
		elif reading[1] != null:
			floats.append_array(PoolRealArray(reading[1]))
	for member in _properties:
		floats.append_array(_read_property(member))
	if pictures.empty():
		return floats
	if floats.size() > 0:
		pictures["numbers"] = floats
	return pictures


## The sensor or property that gave a NaN last, with the index in it, or "".
func find_nan() -> String:
	for reading in _last.values():
		var index := _Samples.find_nan(reading[1])
		if index >= 0:
			return "index %d of %s" % [index, reading[0]]
	return ""


func _read_property(member: _Member) -> PoolRealArray:
	if is_instance_valid(member.node):
		var numbers = member.numbers()
		if numbers == null and member.value() != null:
			var text := "worldbridge: '%s' is a %s. Observe numbers, bools, vectors or arrays of numbers."
			push_error(text % [member.text, _Compat.type_name(member.value())])
		_last[member] = ["'%s'" % member.text, PoolRealArray([0]) if numbers == null else numbers]
	return _last[member][1] if _last.has(member) else PoolRealArray()
