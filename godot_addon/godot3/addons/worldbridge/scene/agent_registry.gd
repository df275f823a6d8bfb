extends Reference
## A scene's arenas and agents. An agent keeps its slot, by name, from one instance to the next.

const _AgentSettings = preload("../agent/settings.gd")
const _AgentSlot = preload("agent_slot.gd")
const _Arena = preload("arena.gd")
const _InputActions = preload("../agent/input_actions.gd")
const _Nodes = preload("nodes.gd")
const _Samples = preload("samples.gd")
const _Spaces = preload("spaces.gd")

var arenas := []
var slots := []
## Those of [member slots] that a trainer drives.
var trained := []
## The trainer has been told of the agents, so it can be given no others.
var is_closed := false
## See AgentSlot.changed.
var changed := [true]
## An agent or an environment has entered or left the tree. Whoever acts on that clears it.
var has_come_or_gone := false
## Agents that have entered the tree since [method register_new_agents].
var new_agents := []
## Those of [member trained] whose inspector sets up a reward or an end.
var with_reward_sources := []
## Whether any agent acts by pressing input actions.
var presses_input := false

var _has_trainer := false
var _root = null
var _by_name := {}
var _tree_changes := 0


func _init(tree: SceneTree, has_trainer: bool) -> void:
	_has_trainer = has_trainer
	tree.connect("node_added", self, "_on_node_added")
	tree.connect("node_removed", self, "_on_node_removed")


## Takes up a scene's environments. With several, names start at [param root]. Returns a problem.
func adopt(environments: Array, root: Node) -> String:
	if is_closed and environments.size() != arenas.size():
		return "the scene had %d RLEnvironments, and now has %d." % [arenas.size(), environments.size()]
	_root = root if environments.size() > 1 else null
	new_agents.clear()
	while arenas.size() < environments.size():
		arenas.append(_Arena.new())
	for index in environments.size():
		if environments[index].repeat_action != environments[0].repeat_action:
			var text := "%s and %s differ in repeat_action. Give every arena the same."
			return text % [environments[0].get_path(), environments[index].get_path()]
		var problem := adopt_arena(index, environments[index])
		if problem != "":
			return problem
	return ""


## Takes up one arena's environment. Returns a problem.
func adopt_arena(index: int, environment: Node) -> String:
	var problem: String = arenas[index].adopt(environment)
	for agent in environment.agents.duplicate():
		if problem == "":
			problem = _register(agent, index)
	return problem


## Gives slots to agents that the game has made since the scene was built. Returns a problem.
func register_new_agents() -> String:
	while not new_agents.empty():
		var agent = new_agents.pop_front()
		if not _Nodes.is_in_tree(agent) or agent._agent_slot.agent == agent:
			continue
		var index := _arena_of(agent)
		var problem := "" if index < 0 else _register(agent, index)
		if problem != "":
			return problem
		if index >= 0 and not agent.joins_later:
			var asked: bool = agent._agent_slot.asked
			agent._agent_slot.join()
			agent._agent_slot.asked = asked
	return ""


## Call after a reset has moved an arena's nodes.
func finish_teleports(arena: _Arena) -> void:
	arena.bodies.finish_teleports(arena.scope, _tree_changes)


func is_in_tree() -> bool:
	for arena in arenas:
		if not arena.is_in_tree():
			return false
	return not arenas.empty()


func needs_rebuild() -> bool:
	for arena in arenas:
		if arena.rebuilds or arena.has_lost_agent():
			return true
	return not is_in_tree()


## Whether a trainer can start any one agent again while the rest go on.
func can_restart_agents() -> bool:
	for slot in trained:
		if trained_in(slot.arena).size() > 1 and not _Arena.can_restart(slot.agent):
			return false
	return true


func trained_in(arena: int) -> Array:
	var found := []
	for slot in arenas[arena].slots:
		if slot.driver == _AgentSlot.Driver.TRAINER:
			found.append(slot)
	return found


func _arena_of(agent: Node) -> int:
	for index in arenas.size():
		if arenas[index].is_in_tree() and arenas[index].scope.is_a_parent_of(agent):
			return index
	return 0 if _has_trainer and arenas.size() == 1 and is_in_tree() else -1


func _register(agent: Node, index: int) -> String:
	if not _Nodes.is_agent(agent):
		return "%s must extend RLAgent." % agent.name
	var input_map: Array = InputMap.get_actions() if agent.input_actions.size() > 0 else []
	var problems := _AgentSettings.check(agent, input_map)
	if not problems.empty():
		return problems[0]
	var space := _Spaces.of_actions(agent.get_action_space())
	if space.empty():
		var text := "%s has no valid action space. Set its discrete_actions or continuous_actions."
		return text % agent.get_path()
	var name := _name(agent, arenas[index])
	if is_closed and not _by_name.has(name) and agent.control == _AgentSlot.Driver.TRAINER:
		return "%s was not in the scene at the first reset. Put it there, with joins_later on." % name
	if not _by_name.has(name):
		_add_slot(name, agent, index, space)
	var slot: _AgentSlot = _by_name[name]
	if str(space) != str(slot.action_space):
		return "%s's action space has changed since the first reset." % name
	changed[0] = true
	slot.agent = agent
	slot.request = arenas[index].observer.request
	slot.asked = agent._agent_slot.asked
	slot.on_request = agent.decides_on_request
	slot.has_info = agent.has_method("get_info")
	agent._agent_slot = slot
	_AgentSettings.apply(agent, slot)
	if slot.reward_sources != null and slot in trained and not slot in with_reward_sources:
		with_reward_sources.append(slot)
	elif slot.reward_sources == null:
		with_reward_sources.erase(slot)
	return _check_shared_input(slot)


func _name(agent: Node, arena: _Arena) -> String:
	if not arena.environment.agents.has(agent):
		arena.environment.agents.append(agent)
	var name := str((arena.scope if _root == null else _root).get_path_to(agent))
	if not "@" in name:
		return name
	# Godot made the name up, and would make up another next time.
	name = "agent_%d" % arena.environment.agents.find(agent)
	return name if _root == null else "arena_%d/%s" % [arenas.find(arena), name]


func _check_shared_input(slot: _AgentSlot) -> String:
	if not slot.actor is _InputActions or slot.driver == _AgentSlot.Driver.INPUT:
		return ""
	presses_input = true
	for other in slots:
		if other == slot or other.agent == null or other.driver == _AgentSlot.Driver.INPUT:
			continue
		for action in other.actor.actions if other.actor is _InputActions else []:
			if action in slot.actor.actions:
				var text := "%s and %s both press '%s', and a game has only one Input. Give each its own "
				text += "actions, or keep one and raise num_envs."
				return text % [other.name, slot.name, action]
	return ""


func _add_slot(name: String, agent: Node, arena: int, action_space: Dictionary) -> void:
	var slot := _AgentSlot.new()
	slot.name = name
	slot.arena = arena
	slot.changed = changed
	slot.action_space = action_space
	slot.choices = action_space.get("n", 0) if action_space["kind"] == "discrete" else 0
	slot.action_bytes = _Samples.action_bytes(action_space)
	for component in agent.reward_components:
		slot.components[component] = 0.0
	slot.driver = agent.control
	if slot.driver == _AgentSlot.Driver.TRAINER and not _has_trainer:
		slot.driver = _AgentSlot.Driver.INPUT if agent.policy == null else _AgentSlot.Driver.POLICY
	if slot.driver == _AgentSlot.Driver.TRAINER:
		slot.index = trained.size()
		trained.append(slot)
	slots.append(slot)
	arenas[arena].slots.append(slot)
	_by_name[name] = slot


func _on_node_added(node: Node) -> void:
	_tree_changes += 1
	if "_agent_slot" in node:
		new_agents.append(node)
		has_come_or_gone = true
		changed[0] = true


func _on_node_removed(node: Node) -> void:
	_tree_changes += 1
	if "_agent_slot" in node or "_has_controller" in node:
		has_come_or_gone = true
		changed[0] = true
