//! `within`: whether a path lies in a folder, judged as text.

use percent_encoding::percent_decode_str;
use wicket_sdk::fold_case;

use super::Answer;

/// Twice what Windows allows, and far beyond other systems. Each reading is a copy.
const MAX_PATH_BYTES: usize = 64 * 1024;

pub struct Folder {
    place: Place,
    /// Written as on Windows, so a backslash is certainly a separator.
    windows: bool,
}

/// A path without `.`, `..` or empty segments.
struct Place {
    /// `/`, `~`, `$HOME`, `c:` and the like; empty for the working folder.
    anchor: String,
    /// Each followed by a slash, so that a prefix ends on a whole segment.
    segments: String,
}

impl Folder {
    /// Nothing if the folder is blank or climbs out of where it starts.
    pub fn new(text: &str) -> Option<Self> {
        let windows = text.contains('\\') || text.as_bytes().get(1) == Some(&b':');
        let place = Place::resolve(&text.replace('\\', "/"))?;
        (!text.trim().is_empty()).then_some(Self { place, windows })
    }

    /// Servers differ on backslashes, percent escapes, outer spaces and letter case. The answer
    /// is certain only if none of these changes it.
    pub fn holds(&self, path: &str) -> Answer {
        if path.len() > MAX_PATH_BYTES {
            return Answer::Doubtful;
        }
        let mut readings = vec![path.to_owned()];
        let mut also = |change: fn(&str) -> String| {
            let changed = readings.iter().map(|reading| change(reading));
            let new: Vec<_> = changed.filter(|reading| !readings.contains(reading)).collect();
            readings.extend(new);
        };
        also(|path| path.trim().to_owned());
        also(|path| percent_decode_str(path).decode_utf8_lossy().into_owned());
        also(|path| path.replace('\\', "/"));
        readings
            .iter()
            .filter(|reading| !(self.windows && reading.contains('\\')))
            .map(|reading| self.holds_as_written(reading))
            .reduce(|one, other| if one == other { one } else { Answer::Doubtful })
            .unwrap_or(Answer::Doubtful)
    }

    fn holds_as_written(&self, path: &str) -> Answer {
        let folder = &self.place;
        match Place::resolve(path) {
            Some(place) if place.anchor == folder.anchor && !path.contains('\0') => Answer::agreed(
                place.segments.starts_with(&folder.segments),
                fold_case(&place.segments).starts_with(&*fold_case(&folder.segments)),
            ),
            // Text cannot tell where another anchor is, and a NUL cuts a path short in C.
            _ => Answer::Doubtful,
        }
    }
}

impl Place {
    fn resolve(path: &str) -> Option<Self> {
        let (first, after_first) = path.split_once('/').unwrap_or((path, ""));
        let (anchor, rest) = if path.starts_with('/') {
            ("/".to_owned(), path)
        } else if first.starts_with(['~', '$', '%']) {
            (first.to_owned(), after_first)
        } else if first.contains(':') {
            (first.to_ascii_lowercase(), after_first)
        } else {
            (String::new(), path)
        };
        let mut kept = Vec::new();
        for segment in rest.split('/') {
            match segment {
                "" | "." => {}
                ".." if kept.is_empty() && anchor != "/" => return None,
                ".." => drop(kept.pop()),
                name => kept.push(name),
            }
        }
        Some(Self { anchor, segments: kept.into_iter().flat_map(|name| [name, "/"]).collect() })
    }
}
