//! `/tree` and `/fork`: picking an earlier prompt.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use crate::base::text;
use crate::protocol::messages::{GetTree, TreeNode};
use crate::tui::list::Item;
use crate::tui::session::SessionHandle;
use crate::tui::ui::{Message, Ui};

pub async fn tree(ui: Ui, handle: SessionHandle) -> Result<()> {
    let Some(TreeNode { id, text, .. }) = pick_prompt("Session tree", &ui, handle).await? else {
        return Ok(());
    };
    let moves = vec![
        (Item::new("After this turn", "files stay as they are"), format!("{id}")),
        (Item::new("After this turn, with files", "files go back too"), format!("{id} files")),
        (Item::new("Before this prompt", "files stay as they are"), format!("before {id}")),
        (
            Item::new("Before this prompt, with files", "files go back too"),
            format!("before {id} files"),
        ),
    ];
    if let Some(place) = ui.pick("Continue from", moves, 0).await {
        ui.send(Message::Submit(format!("/tree {place}").into()));
        if place.starts_with("before") {
            ui.send(Message::Restore(text.into()));
        }
    }
    Ok(())
}

pub async fn fork(ui: Ui, handle: SessionHandle) -> Result<()> {
    if let Some(node) = pick_prompt("Fork from before", &ui, handle).await? {
        ui.send(Message::Submit(format!("/fork {}", node.id).into()));
        ui.send(Message::Restore(node.text.into()));
    }
    Ok(())
}

async fn pick_prompt(title: &str, ui: &Ui, handle: SessionHandle) -> Result<Option<TreeNode>> {
    let nodes = handle.agent.request(GetTree { session_id: handle.id }).await?.nodes;
    ensure!(!nodes.is_empty(), "this session has no prompts yet");
    let choices = outline(nodes);
    let current = choices.iter().rposition(|(_, node)| node.on_current_branch);
    Ok(ui.pick(title, choices, current.unwrap_or_default()).await)
}

/// Depth first, indented only where the session branches.
fn outline(nodes: Vec<TreeNode>) -> Vec<(Item, TreeNode)> {
    let mut children: HashMap<Option<u32>, Vec<TreeNode>> = HashMap::new();
    for node in nodes {
        children.entry(node.parent).or_default().push(node);
    }
    let mut below = |parent, depth: usize| {
        let nodes = children.remove(&parent).unwrap_or_default();
        let forks = nodes.len() > 1;
        nodes.into_iter().rev().map(move |node| (node, depth + usize::from(forks), forks))
    };
    let mut stack: Vec<_> = below(None, 0).collect();
    let mut outline = Vec::new();
    while let Some((node, depth, starts_branch)) = stack.pop() {
        stack.extend(below(Some(node.id), depth));
        let mut label = "│ ".repeat(depth - usize::from(starts_branch));
        label += if starts_branch { "├ " } else { "" };
        label += if node.on_current_branch { "● " } else { "○ " };
        outline.push((Item::new(label + &text::one_line(&node.text, 200), ""), node));
    }
    outline
}
